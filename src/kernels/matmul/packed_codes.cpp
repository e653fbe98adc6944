#include "kernels/matmul/packed_codes.h"

#include <bit>

#include "kernels/emit/cursor.h"

namespace weft::kernels {
namespace {

constexpr int kMantissaBits = 23, kExponentBias = 127;

// Small enough to be added to a float of 2^23 exactly.
bool is_small_integer(const Node* zero) {
  if (const std::optional<HostTensor> value = uniform_value(zero))
    return value->real(0) == static_cast<double>(static_cast<uint8_t>(value->integer(0)));
  while (is_view(*zero) || is_call_of(zero, Fn::cast)) zero = zero->inputs[0];
  const std::optional<HostTensor> mask = is_call_of(zero, Fn::bit_and) ? uniform_value(zero->inputs[1]) : std::nullopt;
  return zero->dtype == DType::u8 || (mask && mask->bits(0) <= UINT8_MAX);
}

struct Fields {
  TensorId bytes;
  Expr first_vector;
  uint32_t mask;
  std::vector<int64_t> bit_offsets;  // From the start of that vector.
};

std::optional<Fields> find_fields(const Job& job, Cursor at) {
  const Program& program = job.program;
  at = behind_views(std::move(at), program);
  Fields fields{0, 0, UINT8_MAX, std::vector<int64_t>(at.lanes.size())};
  if (computes(at.node, Fn::bit_and, program) && computes(at.node->inputs[0], Fn::shift_right, program)) {
    const std::optional<HostTensor> mask = uniform_value(at.node->inputs[1]);
    const Cursor shifts = behind_views(at.input(0).input(1), program);
    if (!mask || mask->bits(0) > UINT8_MAX || shifts.node->op != Op::iota) return std::nullopt;
    fields.mask = static_cast<uint32_t>(mask->bits(0));
    for (size_t i = 0; i < at.lanes.size(); ++i) {
      const Expr& shift = shifts.lanes[i][0];
      if (!shift.is_constant() || shift.constant() + static_cast<int>(std::bit_width(fields.mask)) > 8)
        return std::nullopt;
      fields.bit_offsets[i] = shift.constant();
    }
    at = behind_views(at.input(0).input(0), program);
  }
  if (computes(at.node, Fn::cast, program) && at.node->dtype == DType::i32) at = behind_views(at.input(0), program);
  if (at.node->dtype != DType::u8 || !program.is_in_memory(at.node)) return std::nullopt;

  fields.bytes = job.program.tensor_of(at.node);
  const Storage& storage = program.tensors[fields.bytes];
  const Expr first = storage.address(at.lanes[0]);
  if (first % 16 != 0) return std::nullopt;
  fields.first_vector = first / 16;
  for (size_t i = 0; i < at.lanes.size(); ++i) {
    const Expr distance = storage.address(at.lanes[i]) - first;
    if (!distance.is_constant() || distance.constant() < 0) return std::nullopt;
    fields.bit_offsets[i] += distance.constant() * 8;
  }
  return fields;
}

}  // namespace

std::optional<Values> centered_codes(Formula& formula, Body& body, const Node* node, const Lanes& lanes) {
  const Program& program = body.job().program;
  if (node->dtype != DType::f32 || !computes(node, Fn::sub, program) || !computes(node->inputs[0], Fn::cast, program) ||
      !is_small_integer(node->inputs[1]))
    return std::nullopt;
  const std::optional<Fields> fields = find_fields(body.job(), {node->inputs[0]->inputs[0], lanes});
  if (!fields) return std::nullopt;

  Values values = formula.values(node->inputs[1], lanes);
  for (size_t i = 0; i < values.size(); ++i) {
    const int64_t bit = fields->bit_offsets[i], place = bit % 16;
    const Value position = body.index(fields->first_vector + bit / 128);
    const Value word = body.let(body.shader().access(fields->bytes, Access::read4, {position})).lane(bit / 32 % 4);
    const Value offset = body.let(kir::real(static_cast<float>(1 << (kMantissaBits - place))) + values[i]);
    const Value mantissa = (bit % 32 < 16 ? word : word >> 16) & int64_t{fields->mask} << place;
    values[i] = bitcast(mantissa | (kExponentBias + kMantissaBits - place) << kMantissaBits, kir::kF32) - offset;
  }
  return values;
}

}  // namespace weft::kernels

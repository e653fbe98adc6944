#include "kernels/matmul/packed_codes.h"

#include <bit>
#include <utility>

#include "passes/fuse/precision.h"

namespace weft::kernels {
namespace {

constexpr int kMantissaBits = 23, kExponentBias = 127;

bool is_integer_up_to(const Node* zero, uint8_t most) {
  if (const std::optional<HostTensor> value = uniform_value(zero))
    return value->real(0) == static_cast<double>(std::clamp<int64_t>(value->integer(0), 0, most));
  while (is_view(*zero) || is_call_of(zero, Fn::cast) || zero->op == Op::concat) {
    const auto fits = [&](const Node* part) { return is_integer_up_to(part, most); };
    if (zero->op == Op::concat) return std::ranges::all_of(zero->inputs, fits);
    zero = zero->inputs[0];
  }
  const std::optional<HostTensor> mask = is_call_of(zero, Fn::bit_and) ? uniform_value(zero->inputs[1]) : std::nullopt;
  return (zero->dtype == DType::u8 && most == UINT8_MAX) || (mask && mask->bits(0) <= most);
}

// Whether all the lanes are one element, or one formula of such.
bool are_alike(Cursor at, const Program& program) {
  at = behind_views(std::move(at), program);
  if (std::ranges::count(at.lanes, at.lanes[0]) == std::ssize(at.lanes)) return true;
  const auto is_in_first_part = [&](const Index& index) {
    return index[at.node->axis()] == at.lanes[0][at.node->axis()];
  };
  const bool passes_lanes_on =
      at.node->op == Op::elementwise || (at.node->op == Op::concat && std::ranges::all_of(at.lanes, is_in_first_part));
  return passes_lanes_on && !program.is_in_memory(at.node) &&
         std::ranges::all_of(at.node->inputs, [&](const Node* input) { return are_alike({input, at.lanes}, program); });
}

struct Fields {
  TensorId bytes;
  Expr first_vector;  // Of as many bytes as were asked for.
  uint32_t mask;
  std::vector<int64_t> bit_offsets;  // From the start of that vector.
};

std::optional<Fields> find_fields(const Job& job, Cursor at, int64_t vector_bytes) {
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
  if (first % vector_bytes != 0) return std::nullopt;
  fields.first_vector = first / vector_bytes;
  for (size_t i = 0; i < at.lanes.size(); ++i) {
    const Expr distance = storage.address(at.lanes[i]) - first;
    if (!distance.is_constant() || distance.constant() < 0) return std::nullopt;
    fields.bit_offsets[i] += distance.constant() * 8;
  }
  return fields;
}

// The codes of float(code) - zero point.
std::optional<Fields> find_centered_fields(const Job& job, const Node* node, const Lanes& lanes, uint8_t most_zero,
                                           int64_t vector_bytes) {
  const Program& program = job.program;
  if (node->dtype != DType::f32 || !computes(node, Fn::sub, program) || !computes(node->inputs[0], Fn::cast, program) ||
      !is_integer_up_to(node->inputs[1], most_zero))
    return std::nullopt;
  return find_fields(job, {node->inputs[0]->inputs[0], lanes}, vector_bytes);
}

}  // namespace

ScaledFactor scaled_factor(Cursor operand, const Program& program,
                           const std::function<Lanes(const Node& gather, const Lanes&)>& gathered) {
  Cursor at = behind_views(std::move(operand), program);
  if (at.node->op == Op::gather && !program.is_in_memory(at.node))
    at = behind_views({at.node->inputs[0], gathered(*at.node, at.lanes)}, program);
  while (passes::is_float_cast(at.node) && !passes::is_rounding_cast(at.node) && !program.is_in_memory(at.node))
    at = behind_views(at.input(0), program);
  if (!computes(at.node, Fn::mul, program) || !is_float(at.node->dtype)) return {at.node, nullptr, std::move(at.lanes)};
  return {at.node->inputs[0], at.node->inputs[1], std::move(at.lanes)};
}

ScaledFactor scaled_factor(Cursor operand, const Program& program, Formula& formula) {
  return scaled_factor(std::move(operand), program,
                       [&](const Node& gather, const Lanes& lanes) { return formula.gathered_lanes(gather, lanes); });
}

std::optional<Nibbles> find_nibbles(const Job& job, const ScaledFactor& weights) {
  const auto& [factor, scale, lanes] = weights;
  const std::optional<Fields> fields = find_centered_fields(job, factor, lanes, 128, std::ssize(lanes) / 2);
  if (!fields || scale == nullptr || fields->mask != 15) return std::nullopt;
  for (int64_t offset = 0; const int64_t found : fields->bit_offsets) {
    if (found != std::exchange(offset, offset + 4)) return std::nullopt;
  }
  Nibbles nibbles{fields->bytes, fields->first_vector, {scale, lanes}, {factor->inputs[1], lanes}};
  if (!are_alike(nibbles.scale, job.program) || !are_alike(nibbles.zero, job.program)) return std::nullopt;
  return nibbles;
}

Value scale_and_zero(Formula& formula, const Nibbles& nibbles) {
  const auto value_of = [&](const Cursor& at) { return formula.values(at.node, {at.lanes[0]})[0]; };
  return kir::vector_of({value_of(nibbles.scale), value_of(nibbles.zero)});
}

bool define_nibble_load(Shader& shader, std::string name, const Matrices& matrices) {
  if (matrices.columns % 8 != 0) return false;
  Body body(shader, std::move(name), hook_arguments("octet"));
  Formula formula(body);
  const std::optional<Nibbles> nibbles = find_nibbles(
      shader.job(), scaled_factor({matrices.node, lanes_of_octet(matrices)}, shader.job().program, formula));
  if (!nibbles || !is_half(nibbles->scale.node, {})) return false;
  const Value word = body.let(shader.access(nibbles->bytes, Access::read1, {body.index(nibbles->vector)}));
  body.finish(call("scaled_nibbles", kir::kU32.vector(4), {word, scale_and_zero(formula, *nibbles)}));
  return true;
}

bool are_offset_bytes(Cursor integers, const Program& program) {
  Cursor at = behind_views(std::move(integers), program);
  if (computes(at.node, Fn::sub, program) && are_alike(at.input(1), program)) at = behind_views(at.input(0), program);
  return computes(at.node, Fn::cast, program) &&
         (at.node->inputs[0]->dtype == DType::u8 || at.node->inputs[0]->dtype == DType::i8);
}

std::optional<Values> centered_codes(Formula& formula, Body& body, const Node* node, const Lanes& lanes) {
  // Such a zero point is added to a float of 2^23 exactly.
  const std::optional<Fields> fields = find_centered_fields(body.job(), node, lanes, UINT8_MAX, 16);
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

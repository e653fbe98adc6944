#include "kernels/emit/memory.h"

namespace weft::kernels {
namespace {

// Two f16 share a word, and WGSL converts both at once.
Value element_of_word(Body& body, DType type, const Value& word, const Expr& place) {
  const int bits = bit_width(type);
  if (type == DType::f16) return body.let(call("unpack2x16float", kir::kF32.vector(2), {word}))[body.index(place)];
  if (bits == 32) return from_bits(type, word);
  return from_bits(type, body.let((word >> body.index(place * bits)) & ((1 << bits) - 1)));
}

bool is_aligned_run(const std::vector<Expr>& addresses) {
  if (addresses.size() != 4 || addresses[0] % 4 != 0) return false;
  for (int lane = 1; lane < 4; ++lane) {
    if (addresses[lane] != addresses[0] + lane) return false;
  }
  return true;
}

Value packed_word(DType type, std::span<const Value> values) {
  if (type == DType::f16) return call("f16_bits", kir::kU32, {values[0], values[1]});
  Value word = to_bits(type, values[0]);
  for (int64_t i = 1; i < std::ssize(values); ++i) word = word | to_bits(type, values[i]) << i * bit_width(type);
  return word;
}

void store_run(Body& body, TensorId tensor, DType type, const Expr& address, const Values& values) {
  const size_t per_word = 32 / bit_width(type);
  Values words;
  for (size_t lane = 0; lane < 4; lane += per_word)
    words.push_back(packed_word(type, std::span(values).subspan(lane, per_word)));
  const Access how = words.size() == 4 ? Access::write4 : words.size() == 2 ? Access::write2 : Access::write1;
  body.run(body.shader().access(tensor, how, {body.index(address / 4), vector_of(words)}));
}

// An element narrower than a word shares it with other invocations' elements, so it is written atomically.
void store_element(Body& body, TensorId tensor, DType type, const Expr& address, const Value& value) {
  const int bits = bit_width(type);
  if (bits >= 32) {
    const Access how = bits == 64 ? Access::write2 : Access::write1;
    return body.run(body.shader().access(tensor, how, {body.index(address), to_bits(type, value)}));
  }
  const Value shift = body.index(address % (32 / bits) * bits), mask = (1 << bits) - 1;
  body.run(body.shader().access(tensor, Access::write_bits,
                                {body.index(address / (32 / bits)), mask << shift, to_bits(type, value) << shift}));
}

}  // namespace

Values load(Body& body, TensorId tensor, const std::vector<Expr>& addresses) {
  const DType type = body.job().program.tensors[tensor].dtype;
  const int bits = bit_width(type);
  const auto read = [&](Access how, const Expr& at) {
    return body.let(body.shader().access(tensor, how, {body.index(at)}));
  };

  // Four lanes fill two or four words, and a longer run is read four words at a time.
  const int per_word = std::max(32 / bits, 1);
  const int per_vector = addresses.size() > 4 || bits == 32 ? 4 * per_word : 4;
  const auto second_word = static_cast<size_t>(per_word);
  const bool is_vector = bits < 64 && second_word < addresses.size() && addresses[0] != addresses.back() &&
                         addresses[0] / per_vector == addresses[second_word] / per_vector;
  Values values;
  for (const Expr& address : addresses) {
    if (bits == 64) {
      values.push_back(read(Access::read2, address));
      continue;
    }
    const Expr lane = is_vector ? address % per_vector : address;
    const Value word = is_vector && lane.is_constant()
                           ? read(per_vector == 4 * per_word ? Access::read4 : Access::read2, address / per_vector)
                                 .lane(lane.constant() / per_word)
                           : read(Access::read1, address / per_word);
    values.push_back(body.let(element_of_word(body, type, word, address % per_word)));
  }
  return values;
}

void store(Body& body, TensorId tensor, const std::vector<Expr>& addresses, const Values& values,
           const Values& conditions) {
  const Job& job = body.job();
  const DType type = job.program.tensors[tensor].dtype;
  const auto when_stored = [&](size_t lane, const kir::Builder::Body& then) {
    body.when(conditions.empty() ? kir::boolean(true) : conditions[lane], then);
  };
  if (tensor == job.result && job.group.has_output(Group::Output::Kind::extremes, job.group.root)) {
    body.shader().note_seen();
    for (size_t lane = 0; lane < values.size(); ++lane)
      when_stored(lane, [&] { body.run(call("see", kir::kVoid, {values[lane]})); });
  }
  if (std::ranges::all_of(conditions, kir::is_true) && bit_width(type) >= 8 && bit_width(type) <= 32 &&
      is_aligned_run(addresses))
    return store_run(body, tensor, type, addresses[0], values);
  for (size_t lane = 0; lane < addresses.size(); ++lane)
    when_stored(lane, [&] { store_element(body, tensor, type, addresses[lane], values[lane]); });
}

}  // namespace weft::kernels

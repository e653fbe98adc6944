#include "kernels/memory.h"

#include <algorithm>

#include "base/text.h"
#include "kernels/scalar_code.h"

namespace weft::kernels {
namespace {

using Use = Shader::Use;

// Two f16 share a word, and WGSL converts both at once.
std::string element_of_word(Body& body, DType type, const std::string& word, const Expr& place) {
  const int bits = bit_width(type);
  if (type == DType::f16) return format("{}[{}]", body.let(format("unpack2x16float({})", word)), body.print(place));
  if (bits == 32) return from_bits(type, word);
  return from_bits(type, body.let(format("({} >> {}) & {}u", word, body.print(place * bits), (1U << bits) - 1)));
}

bool is_aligned_run(const std::vector<Expr>& addresses) {
  if (addresses.size() != 4 || addresses[0] % 4 != 0) return false;
  for (int lane = 1; lane < 4; ++lane) {
    if (addresses[lane] != addresses[0] + lane) return false;
  }
  return true;
}

std::string packed_word(DType type, std::span<const std::string> values) {
  if (type == DType::f16) return format("f16_bits({})", join(values, ", "));
  Values parts;
  for (const std::string& value : values)
    parts.push_back(format("({} << {}u)", to_bits(type, value), parts.size() * bit_width(type)));
  return values.size() == 1 ? to_bits(type, values[0]) : join(parts, " | ");
}

void store_run(Body& body, TensorId tensor, DType type, const Expr& address, const Values& values) {
  const size_t per_word = 32 / bit_width(type);
  Values words;
  for (size_t lane = 0; lane < 4; lane += per_word)
    words.push_back(packed_word(type, std::span(values).subspan(lane, per_word)));
  const Use use = words.size() == 4 ? Use::write4 : words.size() == 2 ? Use::write2 : Use::write1;
  body.line(format("{}({}, {});", body.shader().accessor(tensor, use), body.print(address / 4),
                   words.size() == 1 ? words[0] : format("vec{}u({})", words.size(), join(words, ", "))));
}

// An element narrower than a word shares it with other invocations' elements, so it is written atomically.
void store_element(Body& body, TensorId tensor, DType type, const Expr& address, const std::string& value) {
  const int bits = bit_width(type);
  if (bits >= 32) {
    return body.line(format("{}({}, {});", body.shader().accessor(tensor, bits == 64 ? Use::write2 : Use::write1),
                            body.print(address), to_bits(type, value)));
  }
  const std::string shift = body.print(address % (32 / bits) * bits);
  body.line(format("{}({}, {}u << {}, {} << {});", body.shader().accessor(tensor, Use::write_bits),
                   body.print(address / (32 / bits)), (1U << bits) - 1, shift, to_bits(type, value), shift));
}

}  // namespace

Values load(Body& body, TensorId tensor, const std::vector<Expr>& addresses) {
  const DType type = body.shader().job().program.tensors[tensor].dtype;
  const int bits = bit_width(type);
  const auto read = [&](Use use, const Expr& at) {
    return body.let(format("{}({})", body.shader().accessor(tensor, use), body.print(at)));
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
      values.push_back(body.let(from_bits(type, read(Use::read2, address))));
      continue;
    }
    const Expr lane = is_vector ? address % per_vector : address;
    const std::string word =
        is_vector && lane.is_constant()
            ? format("{}.{}", read(per_vector == 4 * per_word ? Use::read4 : Use::read2, address / per_vector),
                     "xyzw"[lane.constant() / per_word])
            : read(Use::read1, address / per_word);
    values.push_back(body.let(element_of_word(body, type, word, address % per_word)));
  }
  return values;
}

void store(Body& body, TensorId tensor, const std::vector<Expr>& addresses, const Values& values,
           const Values& conditions) {
  const DType type = body.shader().job().program.tensors[tensor].dtype;
  const Values stored =
      body.shader().is_zeroed() ? Values(values.size(), body.let(format("{}()", register_type(type)))) : values;
  if (tensor == body.shader().job().result) body.shader().extremes().note_stored(body, stored, conditions);
  const bool stores_all =
      std::all_of(conditions.begin(), conditions.end(), [](const std::string& c) { return c == "true"; });
  if (stores_all && bit_width(type) >= 8 && bit_width(type) <= 32 && is_aligned_run(addresses))
    return store_run(body, tensor, type, addresses[0], stored);
  for (size_t lane = 0; lane < addresses.size(); ++lane) {
    const bool is_certain = stores_all || conditions[lane] == "true";
    if (!is_certain && conditions[lane] == "false") continue;
    if (!is_certain) body.open(format("if ({})", conditions[lane]));
    store_element(body, tensor, type, addresses[lane], stored[lane]);
    if (!is_certain) body.close();
  }
}

}  // namespace weft::kernels

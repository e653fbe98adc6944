#include "kernels/bindings.h"

#include <algorithm>
#include <array>

#include "base/math.h"
#include "base/text.h"

namespace weft::kernels {
namespace {

using Use = Shader::Use;

int width_of(Use use) {
  return use == Use::read4 || use == Use::write4 ? 4 : use == Use::read2 || use == Use::write2 ? 2 : 1;
}
bool is_read(Use use) { return use <= Use::read4; }
std::string words_type(int width) { return width == 1 ? "u32" : format("vec{}u", width); }

// The type of a binding's elements.
struct Element {
  int width;
  bool is_atomic;
};

// Reads take the widest vectors that any of them wants. Writing one component of a vector may rewrite the others, so
// writes take the narrowest.
Element element_for(const std::set<Use>& uses) {
  if (uses.contains(Use::write_bits) || uses.contains(Use::atomic)) return {1, true};
  int width = is_written(uses) ? 4 : 1;
  for (const Use use : uses) width = is_written(uses) ? std::min(width, width_of(use)) : std::max(width, width_of(use));
  return {width, false};
}

// The statements of an accessor, for position `at` of one buffer.
std::string statements(const std::string& buffer, const std::string& at, Use use, Element element) {
  if (use == Use::write_bits)
    return format("atomicAnd(&{0}[{1}], ~mask); atomicOr(&{0}[{1}], bits & mask);", buffer, at);
  if (use == Use::atomic) {
    return format(
        "var found = expected; loop {{ let result = atomicCompareExchangeWeak(&{}[{}], expected, desired); "
        "found = result.old_value; if (result.exchanged || found != expected) {{ break; }} }} return found;",
        buffer, at);
  }
  const int width = width_of(use);
  if (width == element.width && !element.is_atomic)
    return format(fmt::runtime(is_read(use) ? "return {}[{}];" : "{}[{}] = words;"), buffer, at);

  std::vector<std::string> parts;
  for (int i = 0; i < width; ++i) {
    const std::string word = width == 1 ? at : format("({} * {}u + {}u)", at, width, i);
    const std::string place = element.width == 1 ? format("{}[{}]", buffer, word)
                                                 : format("{0}[{1} / {2}u][{1} % {2}u]", buffer, word, element.width);
    const std::string value = width == 1 ? "words" : format("words[{}]", i);
    if (is_read(use)) {
      parts.push_back(element.is_atomic ? format("atomicLoad(&{})", place) : place);
    } else {
      parts.push_back(element.is_atomic ? format("atomicStore(&{}, {});", place, value)
                                        : format("{} = {};", place, value));
    }
  }
  return is_read(use) ? format("return {}({});", words_type(width), join(parts, ", ")) : join(parts, " ");
}

std::string signature(Use use) {
  if (use == Use::write_bits) return "(at: u32, mask: u32, bits: u32)";
  if (use == Use::atomic) return "(at: u32, expected: u32, desired: u32) -> u32";
  return is_read(use) ? "(at: u32) -> " + words_type(width_of(use))
                      : format("(at: u32, words: {})", words_type(width_of(use)));
}

// Segment s has the binding s % segments, so the text is the same for any run of that many.
std::string declare_tensor(size_t number, TensorId tensor, const std::set<Use>& uses, const Job& job,
                           std::vector<Binding>& bindings) {
  const Storage& storage = job.program.tensors[tensor];
  const TensorId whole = storage.within ? storage.within->tensor : tensor;
  const uint32_t segments = storage.segments, first_segment = storage.within ? storage.within->first_segment : 0;
  const size_t first_binding = bindings.size();
  bindings.resize(first_binding + segments);
  for (uint32_t segment = first_segment; segment < first_segment + segments; ++segment)
    bindings[first_binding + segment % segments] = {whole, segment, is_written(uses)};

  const Element element = element_for(uses);
  const auto buffer = [&](uint32_t segment) { return format("buffer{}", first_binding + segment); };
  std::string text;
  for (uint32_t segment = 0; segment < segments; ++segment) {
    text += format("@group(0) @binding({}) var<storage, {}> {}: array<{}>;\n", first_binding + segment,
                   is_written(uses) ? "read_write" : "read", buffer(segment),
                   element.is_atomic ? "atomic<u32>" : words_type(element.width));
  }
  for (const Use use : uses) {
    const uint64_t per_segment = segment_bytes(job.target.limits) / 4 / width_of(use);
    const std::string at = job.program.tensors[whole].segments == 1 ? "at" : format("(at % {}u)", per_segment);
    std::string body;
    for (uint32_t segment = 0; segment + 1 < segments; ++segment) {
      body +=
          format("if (at / {}u{} == {}u) {{ {} }} else ", per_segment, storage.within ? format(" % {}u", segments) : "",
                 segment, statements(buffer(segment), at, use, element));
    }
    const std::string last = statements(buffer(segments - 1), at, use, element);
    text += format("fn {}{} {{ {} }}\n", accessor_name(number, use), signature(use),
                   segments == 1 ? last : body + "{ " + last + " }");
  }
  return text;
}

// The constants end to end, each read through the pool's accessors.
std::string declare_pool(const std::vector<Shader::Bound>& bound, const std::vector<size_t>& members, const Job& job,
                         std::vector<Binding>& bindings) {
  constexpr size_t kAlignment = 32;
  std::vector<std::byte> bytes;
  std::set<Use> uses;
  std::string text;
  for (const size_t member : members) {
    for (const Use use : bound[member].uses) {
      uses.insert(use);
      text += format("fn {}{} {{ return {}(at + {}u); }}\n", accessor_name(member, use), signature(use),
                     accessor_name(bound.size(), use), bytes.size() / 4 / width_of(use));
    }
    const std::span<std::byte> data = job.program.tensors[bound[member].tensor].node->data.words();
    bytes.insert(bytes.end(), data.begin(), data.end());
    bytes.resize(round_up(bytes.size(), kAlignment));
  }
  const HostTensor pool(DType::u32, {std::ssize(bytes) / 4});
  std::ranges::copy(bytes, pool.bytes().begin());
  const TensorId tensor = job.program.tensor_of(constant(*job.group.root->graph, pool).node(), job.target.limits);
  return text + declare_tensor(bound.size(), tensor, uses, job, bindings);
}

}  // namespace

std::string accessor_name(size_t tensor, Use use) {
  constexpr std::array<std::string_view, 8> kNames = {"read1",  "read2",  "read4",      "write1",
                                                      "write2", "write4", "write_bits", "exchange"};
  return format("{}_t{}", kNames[static_cast<size_t>(use)], tensor);
}

bool is_written(const std::set<Use>& uses) { return !is_read(*uses.rbegin()); }

std::string declare_tensors(const std::vector<Shader::Bound>& bound, const Job& job, std::vector<Binding>& bindings) {
  uint32_t count = 0;
  for (const Shader::Bound& one : bound) count += job.program.tensors[one.tensor].segments;
  std::string text;
  std::vector<size_t> pooled;
  for (size_t i = 0; i < bound.size(); ++i) {
    const Node* node = job.program.tensors[bound[i].tensor].node;
    if (count > job.target.limits.max_storage_buffers && node != nullptr &&
        passes::can_be_pooled(*node, job.target.limits)) {
      pooled.push_back(i);
    } else {
      text += declare_tensor(i, bound[i].tensor, bound[i].uses, job, bindings);
    }
  }
  return pooled.empty() ? text : text + declare_pool(bound, pooled, job, bindings);
}

}  // namespace weft::kernels

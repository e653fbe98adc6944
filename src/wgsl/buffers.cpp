#include "wgsl/buffers.h"

#include "base/math.h"
#include "base/text.h"

namespace weft::wgsl {
namespace {

using kir::Access;

std::string words_type(int width) { return width == 1 ? "u32" : format("vec{}u", width); }

// The type of a binding's elements.
struct Element {
  int width;
  bool is_atomic;
};

// Reads take the widest vectors that any of them wants. Writing one component of a vector may rewrite the others, so
// writes take the narrowest.
Element element_for(const kir::Buffer& buffer) {
  if (*buffer.accesses.rbegin() >= Access::write_bits) return {1, true};
  int width = buffer.is_written() ? 4 : 1;
  for (const Access access : buffer.accesses)
    width = buffer.is_written() ? std::min(width, width_of(access)) : std::max(width, width_of(access));
  return {width, false};
}

kir::Statement performing(const std::string& text) { return {kir::Statement::Kind::run, {verbatim(text)}}; }
kir::Statement returning(const std::string& text) { return {kir::Statement::Kind::ret, {verbatim(text)}}; }

// An access to position `at` of one binding.
kir::Block statements(size_t binding, const std::string& at, Access access, Element element) {
  const std::string whole = format("buffer{}[{}]", binding, at);
  if (access == Access::write_bits)
    return {performing(format("atomicAnd(&{}, ~mask)", whole)),
            performing(format("atomicOr(&{}, bits & mask)", whole))};
  if (access == Access::exchange) {
    return {performing(
                format("var found = expected; loop {{ let result = atomicCompareExchangeWeak(&{}, expected, desired); "
                       "found = result.old_value; if (result.exchanged | (found != expected)) {{ break; }} }}",
                       whole)),
            returning("found")};
  }
  const int width = width_of(access);
  if (width == element.width && !element.is_atomic)
    return {is_read(access) ? returning(whole) : performing(whole + " = words")};
  std::vector<std::string> loads;
  kir::Block stores;
  for (int i = 0; i < width; ++i) {
    const std::string word = width == 1 ? at : format("({} * {}u + {}u)", at, width, i);
    const std::string place = element.width == 1
                                  ? format("buffer{}[{}]", binding, word)
                                  : format("buffer{0}[{1} / {2}u][{1} % {2}u]", binding, word, element.width);
    const std::string value = width == 1 ? "words" : format("words[{}]", i);
    loads.push_back(element.is_atomic ? format("atomicLoad(&{})", place) : place);
    stores.push_back(
        performing(element.is_atomic ? format("atomicStore(&{}, {})", place, value) : place + " = " + value));
  }
  return is_read(access) ? kir::Block{returning(format("{}({})", words_type(width), join(loads, ", ")))} : stores;
}

// Segment s has the binding s % segments, so the code is the same for any run of that many.
kir::Block choose_segment(const kir::Buffer& buffer, size_t first_binding, Access access) {
  const auto per_segment = static_cast<int64_t>(buffer.segment_words / width_of(access));
  const std::string at = per_segment == 0 ? "at" : format("(at % {}u)", per_segment);
  kir::Block body = statements(first_binding + buffer.segments - 1, at, access, element_for(buffer));
  for (int64_t segment = int64_t{buffer.segments} - 2; segment >= 0; --segment) {
    const kir::Value number = kir::named("at") / per_segment;
    body = {{kir::Statement::Kind::branch,
             {equal(buffer.is_partial ? number % buffer.segments : number, segment)},
             statements(first_binding + segment, at, access, element_for(buffer)),
             std::move(body)}};
  }
  return body;
}

SourceFunction accessor(size_t buffer, Access access, kir::Block body) {
  const std::string name = accessor_name(buffer, access), words = words_type(width_of(access));
  if (is_read(access)) return {name, format("fn {}(at: u32) -> {}", name, words), words, std::move(body)};
  if (access == Access::exchange)
    return {name, format("fn {}(at: u32, expected: u32, desired: u32) -> u32", name), "u32", std::move(body)};
  const std::string rest = access == Access::write_bits ? "mask: u32, bits: u32" : "words: " + words;
  return {name, format("fn {}(at: u32, {})", name, rest), "", std::move(body)};
}

}  // namespace

std::string accessor_name(size_t buffer, Access access) {
  constexpr std::string_view kNames[] = {"read1",  "read2",  "read4",      "write1",
                                         "write2", "write4", "write_bits", "exchange"};
  return format("{}_t{}", kNames[static_cast<size_t>(access)], buffer);
}

Source declare_buffers(const kir::Module& module) {
  Source source;
  for (size_t number = 0; number < module.buffers.size(); ++number) {
    const kir::Buffer& buffer = module.buffers[number];
    for (const Access access : buffer.accesses) {
      const auto from_pool = [&](uint64_t offset) {
        return returning(
            format("{}(at + {}u)", accessor_name(module.buffers.size() - 1, access), offset / width_of(access)));
      };
      source.functions.push_back(accessor(number, access,
                                          buffer.pool_offset
                                              ? kir::Block{from_pool(*buffer.pool_offset)}
                                              : choose_segment(buffer, source.declarations.size(), access)));
    }
    const Element element = element_for(buffer);
    for (uint32_t segment = 0; segment < buffer.segments && !buffer.pool_offset; ++segment) {
      source.declarations.push_back(format("@group(0) @binding({0}) var<storage, {1}> buffer{0}: array<{2}>;",
                                           source.declarations.size(), buffer.is_written() ? "read_write" : "read",
                                           element.is_atomic ? "atomic<u32>" : words_type(element.width)));
    }
  }
  source.declarations.push_back(format("@group(0) @binding({}) var<uniform> sizes: array<vec4u, {}>;",
                                       source.declarations.size(),
                                       divide_up(module.uniforms.size() + kir::kReservedUniforms, 4)));
  return source;
}

}  // namespace weft::wgsl

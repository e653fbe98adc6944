#include "kernels/sharing.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <map>

#include "base/text.h"
#include "kernels/shader.h"
#include "kernels/wgsl_text.h"

namespace weft::kernels {
namespace {

constexpr char kGap = '\0';

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// Whether the line is code in a function, which needs no constant expression.
bool takes_uniforms(std::string_view line) {
  return (line.starts_with(' ') || line.starts_with("fn ")) && line.find("array<") == std::string_view::npos &&
         line.find("const ") == std::string_view::npos;
}

// A shader with a gap for each u32 literal of its hooks.
struct Pattern {
  std::string text;
  std::vector<uint32_t> literals;

  explicit Pattern(std::string_view wgsl) {
    const size_t start = wgsl.find(kHooksStart), end = wgsl.find(kHooksEnd);
    text = wgsl.substr(0, start);
    for (size_t at = start; at < end;) {
      const std::string_view line = wgsl.substr(at, wgsl.find('\n', at) + 1 - at);
      if (takes_uniforms(line)) {
        add_with_gaps(line);
      } else {
        text += line;
      }
      at += line.size();
    }
    text += wgsl.substr(end);
  }

  void add_with_gaps(std::string_view line) {
    for (const char* at = line.data(); at < line.data() + line.size(); ++at) {
      uint32_t value = 0;
      const bool starts_number = is_digit(*at) && !is_in_word(at[-1]);
      const char* end = starts_number ? std::from_chars(at, line.data() + line.size(), value).ptr : at;
      if (!starts_number || *end != 'u') {
        text += *at;
        continue;
      }
      text += kGap;
      literals.push_back(value);
      at = end;
    }
  }
};

// Whether it runs so long that the few percent which literals can gain outweigh a compilation.
bool deserves_own_shader(const Kernel& kernel) {
  return kernel.flops.hint() >= (kernel.kind.ends_with("matrix") ? 32'000'000'000 : 3'000'000'000);
}

struct Member {
  Kernel* kernel;
  std::vector<uint32_t> literals;
};

// Kernels of one pattern.
class Family {
 public:
  explicit Family(const std::vector<Member>& members)
      : members_(members), first_uniform_(members[0].kernel->uniforms.size()) {}

  void share(std::string_view pattern) {
    for (size_t gap = 0; gap < members_[0].literals.size(); ++gap) {
      const size_t at = pattern.find(kGap);
      text_ += pattern.substr(0, at);
      pattern.remove_prefix(at + 1);
      fill(gap, pattern.starts_with(';'));
    }
    text_ += pattern;
    if (places_.empty()) return;
    const std::string declared = declare_uniforms(first_uniform_);
    text_.replace(text_.find(declared), declared.size(), declare_uniforms(first_uniform_ + places_.size()));
    for (const Member& member : members_) member.kernel->wgsl = text_;
  }

 private:
  using Column = std::vector<uint32_t>;  // A value for each member.

  void fill(size_t gap, bool ends_statement) {
    Column values;
    for (const Member& member : members_) values.push_back(member.literals[gap]);
    if (std::ranges::count(values, values[0]) == std::ssize(values)) {
      text_ += format("{}u", values[0]);
      return;
    }
    // GPUs have no integer division, which a literal spares them and a power of two does too.
    const bool is_quotient = text_.ends_with(" / ");
    if (ends_statement && (is_quotient || text_.ends_with(" % ")) && has_lone_dividend() &&
        std::ranges::all_of(values, [](uint32_t value) { return std::has_single_bit(value); })) {
      for (uint32_t& value : values) value = is_quotient ? std::countr_zero(value) : value - 1;
      text_.replace(text_.size() - 2, 1, is_quotient ? ">>" : "&");
    }
    text_ += uniform(values);
  }

  // Whether the text ends in "= name / ".
  bool has_lone_dividend() const {
    size_t start = text_.size() - 3;
    while (is_in_word(text_[start - 1])) --start;
    return text_.compare(start - 3, 3, " = ") == 0;
  }

  std::string uniform(const Column& values) {
    const auto [place, is_new] = places_.try_emplace(values, first_uniform_ + places_.size());
    for (size_t i = 0; is_new && i < values.size(); ++i) members_[i].kernel->uniforms.emplace_back(values[i]);
    return uniform_at(place->second);
  }

  const std::vector<Member>& members_;
  size_t first_uniform_;
  std::map<Column, size_t> places_;
  std::string text_;
};

}  // namespace

void share_shaders(Program& program) {
  std::map<std::pair<size_t, std::string>, std::vector<Member>> families;
  for (Kernel& kernel : program.kernels) {
    if (deserves_own_shader(kernel)) continue;
    Pattern pattern(kernel.wgsl);
    families[{kernel.uniforms.size(), std::move(pattern.text)}].push_back({&kernel, std::move(pattern.literals)});
  }
  for (const auto& [key, members] : families) {
    if (members.size() > 1) Family(members).share(key.second);
  }
}

}  // namespace weft::kernels

#include "kernels/wgsl_text.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "kernels/wgsl_files.h"

namespace weft::kernels {
namespace {

std::string_view between(std::string_view text, std::string_view before, std::string_view after) {
  const size_t start = text.find(before);
  if (start == std::string_view::npos) return {};
  text.remove_prefix(start + before.size());
  return text.substr(0, text.find(after));
}

// The text of each function, by name.
using Library = std::unordered_map<std::string_view, std::string_view>;

// A function starts with `fn` at the start of a line, and ends at a blank line.
Library read_library() {
  Library functions;
  for (const std::string_view name : {"library_float", "library_integer", "library_float64", "library_float64_math"}) {
    const std::string_view file = wgsl_file(name);
    for (size_t start = file.find("\nfn "); start != std::string_view::npos; start = file.find("\nfn ", start + 1)) {
      const std::string_view text = file.substr(start, file.find("\n\n", start) - start);
      functions.emplace(between(text, "fn ", "("), text);
    }
  }
  return functions;
}

}  // namespace

std::string unroll(std::string_view wgsl, const std::map<std::string, int64_t, std::less<>>& constants) {
  std::string text;
  while (!wgsl.empty()) {
    const std::string_view line = wgsl.substr(0, std::min(wgsl.find('\n'), wgsl.size() - 1) + 1);
    wgsl.remove_prefix(line.size());
    if (!line.ends_with("++) {\n")) {
      text += line;
      continue;
    }
    const std::string_view counter = between(line, "for (var ", " = 0u; ");
    const auto bound = constants.find(between(line, " < ", ";"));
    const std::string indent(line.substr(0, line.find_first_not_of(' ')));
    if (bound == constants.end() ||
        line != format("{0}for (var {1} = 0u; {1} < {2}; {1}++) {{\n", indent, counter, bound->first)) {
      text += line;
      continue;
    }
    const std::string closing = "\n" + indent + "}\n";
    const size_t end = wgsl.find(closing);
    expect(end != std::string_view::npos, "a loop's closing brace on a line of its own");
    const std::string body = unroll(wgsl.substr(0, end + 1), constants);
    for (int64_t i = 0; i < bound->second; ++i)
      text += format("{0}{{ const {1} = {2}u;\n{3}{0}}}\n", indent, counter, i, body);
    wgsl.remove_prefix(end + closing.size());
  }
  return text;
}

std::string with_library(std::string wgsl) {
  static const Library library = read_library();
  std::unordered_set<std::string_view> added;
  // The search goes on into what it adds.
  for (size_t bracket = wgsl.find('('); bracket != std::string::npos; bracket = wgsl.find('(', bracket + 1)) {
    size_t start = bracket;
    while (start > 0 && is_in_word(wgsl[start - 1])) --start;
    const auto called = library.find(std::string_view(wgsl).substr(start, bracket - start));
    if (called != library.end() && added.insert(called->first).second) (wgsl += called->second) += '\n';
  }
  return wgsl;
}

}  // namespace weft::kernels

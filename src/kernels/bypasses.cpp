#include "kernels/bypasses.h"

#include "base/error.h"
#include "kernels/wgsl_text.h"

namespace weft::kernels {
namespace {

// The end of a dispatch's range of workgroups, which no compiler knows to be positive.
constexpr std::string_view kPositive = "sizes[0].y";

bool has_word_at(std::string_view text, size_t at, std::string_view word) {
  return text.substr(at).starts_with(word) && (at == 0 || !is_in_word(text[at - 1])) &&
         (at + word.size() == text.size() || !is_in_word(text[at + word.size()]));
}

bool has_text(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

bool forks(std::string_view code) { return has_text(code, "else") || has_text(code, "&&") || has_text(code, "||"); }

std::string with_comments_blanked(std::string_view wgsl) {
  std::string code(wgsl);
  for (size_t at = 0; (at = code.find("//", at)) != std::string::npos;) {
    while (at < code.size() && code[at] != '\n') code[at++] = ' ';
  }
  return code;
}

// One past the brace that closes the next block.
size_t end_of_block(std::string_view code, size_t at) {
  for (int depth = 0;;) {
    at = code.find_first_of("{}", at);
    expect(at != std::string_view::npos, "balanced braces");
    depth += code[at++] == '{' ? 1 : -1;
    if (depth == 0) return at;
  }
}

size_t end_of_if(std::string_view code, size_t at) {
  at = end_of_block(code, at);
  const size_t next = std::min(code.find_first_not_of(" \n", at), code.size());
  return has_word_at(code, next, "else") ? end_of_if(code, next) : at;
}

// A statement that returns may be the function's last, which nothing may lead round. The function's bypass serves it.
std::string with_statements_bypassed(std::string_view code) {
  std::string text;
  for (size_t at = 0; at < code.size();) {
    if (!has_word_at(code, at, "if") || text.ends_with("else ")) {
      text += code[at++];
      continue;
    }
    const size_t end = end_of_if(code, at);
    const std::string_view rest = code.substr(at + 2, end - at - 2);
    const std::string statement = "if" + with_statements_bypassed(rest);
    text +=
        forks(rest) && !has_text(rest, "return") ? format("if ({} != 0u) {{ {} }}", kPositive, statement) : statement;
    at = end;
  }
  return text;
}

std::string bypassed_function(std::string_view function) {
  if (!forks(function)) return std::string(function);
  const std::string_view head = function.substr(0, function.find('{'));
  const size_t arrow = head.find("->");
  const std::string zero = arrow == std::string_view::npos ? "" : format("{}()", head.substr(arrow + 2));
  return format("{}{{ if ({} == 0u) {{ return{}; }}{}", head, kPositive, zero,
                with_statements_bypassed(function.substr(head.size() + 1)));
}

}  // namespace

std::string with_bypasses(std::string_view wgsl) {
  const std::string code = with_comments_blanked(wgsl);
  std::string text;
  for (size_t at = 0; at < code.size();) {
    if (!has_word_at(code, at, "fn")) {
      text += wgsl[at++];
      continue;
    }
    const size_t end = end_of_block(code, at);
    text += bypassed_function(std::string_view(code).substr(at, end - at));
    at = end;
  }
  return text;
}

}  // namespace weft::kernels

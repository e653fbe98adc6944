#include "wgsl/source.h"

#include <cctype>

#include "base/error.h"

namespace weft::wgsl {
namespace {

using kir::Block, kir::Statement;

bool is_in_word(char c) { return std::isalnum(c) != 0 || c == '_'; }

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \n"), text.size()));
  return text.substr(0, text.find_last_not_of(" \n") + 1);
}

std::string between(std::string_view text, std::string_view before, std::string_view after) {
  text.remove_prefix(text.find(before) + before.size());
  return std::string(text.substr(0, text.find(after)));
}

class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) {}

  Source file() {
    Source source;
    while (!trimmed(rest_).empty()) {
      const auto [head, end] = next();
      if (head.starts_with("fn ")) {
        const size_t arrow = head.find("->");
        const std::string result(arrow == std::string_view::npos ? "" : trimmed(head.substr(arrow + 2)));
        source.functions.push_back({between(head, "fn ", "("), std::string(head), result, block()});
      } else {
        source.declarations.push_back(end == ';' ? format("{};", head) : format("{} {{ {} }}", head, next().first));
      }
    }
    return source;
  }

 private:
  // The text up to the next brace or semicolon outside parentheses, and that character.
  std::pair<std::string_view, char> next() {
    size_t at = 0;
    for (int depth = 0; depth > 0 || std::string_view(";{}").find(rest_.at(at)) == std::string_view::npos; ++at)
      depth += rest_.at(at) == '(' ? 1 : rest_[at] == ')' ? -1 : 0;
    const std::pair found(trimmed(rest_.substr(0, at)), rest_[at]);
    rest_.remove_prefix(at + 1);
    return found;
  }

  Statement statement(std::string_view head, char end) {
    using enum Statement::Kind;
    if (head.starts_with("return"))
      return {ret, head == "return" ? kir::Values() : kir::Values{verbatim(head.substr(7))}};
    if (end == ';') return {run, {verbatim(head)}};
    if (head.starts_with("if ")) return {branch, {verbatim(head.substr(3))}, block()};
    if (!head.starts_with("@unroll")) return {scope, {verbatim(head)}, block()};
    const std::string count = between(head, " < ", ";");
    const kir::Value bound = std::isdigit(count[0]) != 0 ? kir::Value(std::stoi(count)) : kir::named(count);
    return {unrolled_loop, {kir::named(between(head, "var ", " ")), bound}, block()};
  }

  Block block() {
    Block statements;
    for (auto found = next(); found.second != '}'; found = next()) {
      const auto [head, end] = found;
      if (!head.starts_with("else")) {
        statements.push_back(statement(head, end));
        continue;
      }
      Statement* last = &statements.back();
      while (!last->otherwise.empty()) last = &last->otherwise.back();
      last->otherwise = head == "else" ? block() : Block{statement(head.substr(5), end)};
    }
    return statements;
  }

  std::string_view rest_;
};

const std::map<std::string_view, Source>& sources() {
  static const auto parsed = [] {
    std::map<std::string_view, Source> all;
    for (const auto& [name, text] : embedded_files()) all.emplace(name, Parser(text).file());
    return all;
  }();
  return parsed;
}

}  // namespace

const Source& source(std::string_view name) { return sources().at(name); }

const SourceFunction* library_function(const std::string& name) {
  static const auto library = [] {
    std::map<std::string, const SourceFunction*> functions;
    for (const auto& [file, parsed] : sources()) {
      if (!file.starts_with("library_")) continue;
      for (const SourceFunction& function : parsed.functions) functions.emplace(function.name, &function);
    }
    return functions;
  }();
  const auto found = library.find(name);
  return found != library.end() ? found->second : nullptr;
}

kir::Value verbatim(std::string_view text) {
  kir::Values calls;
  for (size_t bracket = 0; (bracket = text.find('(', bracket + 1)) != std::string_view::npos;) {
    size_t start = bracket;
    while (start > 0 && is_in_word(text[start - 1])) --start;
    if (start < bracket) calls.push_back(kir::call(std::string(text.substr(start, bracket - start)), kir::kVoid));
  }
  const bool branches = text.find("&&") != std::string_view::npos || text.find("||") != std::string_view::npos;
  return kir::Value({kir::Value::Kind::source, kir::kVoid, std::string(text), std::move(calls), branches ? 1U : 0U});
}

}  // namespace weft::wgsl

#include "kernels/body.h"

#include <algorithm>
#include <tuple>

#include "base/error.h"
#include "base/math.h"
#include "ir/bounds.h"
#include "ir/symbols.h"

namespace weft::kernels {
namespace {

bool is_name(const std::string& text) {
  return std::isalpha(text.front()) != 0 &&
         std::all_of(text.begin(), text.end(), [](char c) { return std::isalnum(c) != 0 || c == '_'; });
}

size_t atom_count(const Expr& e) {
  size_t count = 0;
  for (const Term& term : e.terms()) {
    for (const AtomRef& factor : term.factors) count += 1 + atom_count(factor->dividend);
  }
  return count;
}

uint64_t outline(const Expr& e);

// A hash of the term that leaves out all sizes.
uint64_t outline(const Term& term) {
  uint64_t sum = 0;
  for (const AtomRef& factor : term.factors) {
    if (!factor->has_variables) continue;
    sum += factor->kind == Atom::Kind::variable ? mix_all(0, factor->name)
                                                : mix(static_cast<uint64_t>(factor->kind), outline(factor->dividend));
  }
  return sum;
}

uint64_t outline(const Expr& e) {
  uint64_t sum = 0;
  for (const Term& term : e.terms()) sum += outline(term);
  return sum;
}

// An order that does not depend on sizes, so that layers which differ only in those can share a shader.
std::vector<const Term*> in_printing_order(const Expr& e) {
  std::vector<std::tuple<uint64_t, int64_t, const Term*>> keyed;
  for (const Term& term : e.terms()) keyed.emplace_back(outline(term), term.coefficient, &term);
  std::sort(keyed.begin(), keyed.end());
  std::vector<const Term*> terms;
  for (const auto& entry : keyed) terms.push_back(std::get<2>(entry));
  return terms;
}

// Sums and products may wrap on the way, but a dividend has to be exact.
void check_fits(const Expr& value, int64_t limit) {
  const std::optional<Expr> most = ir::upper_bound(value);
  if (most && !is_at_most(*most, limit))
    unsupported("an index reaches {}, which shaders cannot compute with; use smaller inputs", most->hint());
}

}  // namespace

void Body::line(const std::string& statement) { text_ += std::string(2 * scopes_.size(), ' ') + statement + '\n'; }

void Body::open(const std::string& header) {
  line(header + " {");
  scopes_.emplace_back();
}

void Body::close() {
  scopes_.pop_back();
  line("}");
}

void Body::define(const std::string& signature) { shader_.add_code(format("\nfn {} {{\n{}}}\n", signature, text_)); }

size_t Body::count_reads() const {
  size_t reads = 0;
  for (size_t at = 0; (at = text_.find(" = read", at)) != std::string::npos; ++at) ++reads;
  return reads;
}

const Values* Body::recall(const std::string& key) const {
  for (const auto& scope : scopes_) {
    if (const auto found = scope.find(key); found != scope.end()) return &found->second;
  }
  return nullptr;
}

std::string Body::let(const std::string& expression) {
  if (is_name(expression)) return expression;
  if (const Values* known = recall(expression)) return known->front();
  std::string name = fresh_name();
  line(format("let {} = {};", name, expression));
  remember(expression, {name});
  return name;
}

std::string Body::var(const std::string& initial_value) {
  std::string name = fresh_name();
  line(format("var {} = {};", name, initial_value));
  return name;
}

std::string Body::print(const Atom& atom) {
  if (atom.kind == Atom::Kind::variable) return atom.name;
  const bool is_quotient = atom.kind == Atom::Kind::quotient;
  const std::string dividend = print(atom.dividend);
  const std::string divisor = print(atom.divisor);
  const bool is_signed = !surely_nonnegative(atom.dividend);
  check_fits(atom.dividend, is_signed ? INT32_MAX : UINT32_MAX);
  if (is_signed) check_fits(-atom.dividend, INT32_MAX);
  if (!is_signed) return let(format("{} {} {}", dividend, is_quotient ? '/' : '%', divisor));
  return let(format("floor_{}({}, {})", is_quotient ? "quotient" : "remainder", dividend, divisor));
}

std::string Body::print(const Expr& index) {
  if (!index.has_variables()) return shader_.size(index);
  // Everything that does not vary within a dispatch is worked out by the host.
  std::vector<std::pair<std::string, Expr>> scales;
  Expr offset = index.constant();
  for (const Term* term : in_printing_order(index)) {
    Expr scale = term->coefficient;
    Values variables;
    for (const AtomRef& factor : term->factors) {
      if (factor->has_variables) variables.push_back(print(*factor));
      if (!factor->has_variables) scale = scale * Expr(factor);
    }
    const std::string key = join(variables, " * ");
    const auto same = std::find_if(scales.begin(), scales.end(), [&](const auto& entry) { return entry.first == key; });
    Expr& sum = key.empty() ? offset : same != scales.end() ? same->second : scales.emplace_back(key, 0).second;
    sum = sum + scale;
  }
  std::string text;
  const auto add = [&](const std::string& variables, const Expr& scale) {
    const bool subtracts = scale.is_constant() && scale.constant() < 0;
    const Expr amount = subtracts ? -scale : scale;
    text += subtracts ? (text.empty() ? "0u - " : " - ") : (text.empty() ? "" : " + ");
    text += variables.empty() ? shader_.size(amount)
            : amount == 1     ? variables
                              : variables + " * " + shader_.size(amount);
  };
  for (const auto& [variables, scale] : scales) add(variables, scale);
  if (offset != 0) add("", offset);
  return let(text);
}

std::string Body::less(const Expr& a, const Expr& b) {
  if (surely_less(a, b)) return "true";
  if (surely_nonnegative(a - b)) return "false";
  // Where the lanes of a vector cross a boundary together, this gives them one condition.
  const Expr difference = a - b;
  const Expr quarter = difference / 4;
  return format("i32({}) < 0", let(print(atom_count(quarter) <= atom_count(difference) ? quarter : difference)));
}

Expr Body::clamped(const std::string& expression, const Dim& extent) {
  return extent == 1 ? Expr(0)
                     : Expr::variable(let(format("min({}, {})", expression, shader_.size(extent - 1))), extent);
}

Quad Body::quad(const Expr& q, const Dim& extent) {
  Quad quad{{}, {}, extent % 4 == 0};
  for (int lane = 0; lane < 4; ++lane) {
    const Expr position = q * 4 + lane;
    const std::string in_range = quad.is_whole ? "true" : less(position, extent);
    quad.positions.push_back(in_range == "true" ? position : clamped(print(position), extent));
    quad.in_range.push_back(in_range);
  }
  return quad;
}

}  // namespace weft::kernels

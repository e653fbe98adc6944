#include "kir/builder.h"

#include <algorithm>
#include <tuple>

#include "base/error.h"
#include "base/math.h"
#include "ir/algebra/bounds.h"
#include "ir/algebra/symbols.h"

namespace weft::kir {
namespace {

using ir::Atom, ir::AtomRef, ir::Dim, ir::Expr, ir::Term;

size_t atom_count(const Expr& e) {
  size_t count = 0;
  for (const Term& term : e.terms()) {
    for (const AtomRef& factor : term.factors) count += 1 + atom_count(factor->dividend);
  }
  return count;
}

uint64_t structure_of(const Expr& e);

// A hash of the term that leaves out all sizes.
uint64_t structure_of(const Term& term) {
  uint64_t sum = 0;
  for (const AtomRef& factor : term.factors) {
    if (!factor->has_variables) continue;
    sum += factor->kind == Atom::Kind::variable
               ? mix_all(0, factor->name)
               : mix(static_cast<uint64_t>(factor->kind), structure_of(factor->dividend));
  }
  return sum;
}

uint64_t structure_of(const Expr& e) {
  uint64_t sum = 0;
  for (const Term& term : e.terms()) sum += structure_of(term);
  return sum;
}

// An order that does not depend on sizes, so that layers which differ only in those can share a shader.
std::vector<const Term*> in_printing_order(const Expr& e) {
  std::vector<std::tuple<uint64_t, int64_t, const Term*>> keyed;
  for (const Term& term : e.terms()) keyed.emplace_back(structure_of(term), term.coefficient, &term);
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

void Builder::finish(const Value& result) {
  if (result) add({Statement::Kind::ret, {result}});
  if (result) function_.result = result.type();
  function_.body = std::move(scopes_.back().statements);
  module_.functions.push_back(std::move(function_));
}

Block Builder::nested(const Body& body) {
  scopes_.emplace_back();
  if (body) body();
  Block block = std::move(scopes_.back().statements);
  scopes_.pop_back();
  return block;
}

const Values* Builder::recall(uint64_t key) const {
  for (const Scope& scope : scopes_) {
    if (const auto found = scope.known.find(key); found != scope.known.end()) return &found->second;
  }
  return nullptr;
}

Value Builder::let(const Value& value, std::string name) {
  if (value->kind == Value::Kind::name && name.empty()) return value;
  if (const Values* known = name.empty() ? recall(value->hash) : nullptr) return known->front();
  Value result = name.empty() ? fresh(value.type()) : named(std::move(name), value.type());
  add({Statement::Kind::let, {result, value}});
  remember(value->hash, {result});
  return result;
}

Value Builder::var(const Value& initial) {
  Value result = fresh(initial.type());
  add({Statement::Kind::var, {result, initial}});
  return result;
}

void Builder::return_if(const Value& condition, const Value& result) {
  when(condition, [&] { add({Statement::Kind::ret, result ? Values{result} : Values()}); });
}

void Builder::when(const Value& condition, const Body& then, const Body& otherwise) {
  if (is_true(condition)) return then();
  if (is_false(condition)) return otherwise ? otherwise() : void();
  add({Statement::Kind::branch, {condition}, nested(then), nested(otherwise)});
}

void Builder::loop(const Value& first, const Dim& end, int64_t step, const std::function<void(const Expr&)>& body) {
  const Value counter = fresh(kU32);
  add({Statement::Kind::loop, {counter, first, index(end), step}, nested([&] { body(variable(counter, end)); })});
}

void Builder::repeat(const std::function<Value()>& body) {
  add({Statement::Kind::loop, {}, nested([&] { when(body(), [&] { add({Statement::Kind::exit}); }); })});
}

Value Builder::index(const Atom& atom) {
  if (atom.kind == Atom::Kind::variable) return named(atom.name);
  const bool is_quotient = atom.kind == Atom::Kind::quotient, is_signed = !surely_nonnegative(atom.dividend);
  const Value dividend = index(atom.dividend), divisor = index(atom.divisor);
  check_fits(atom.dividend, is_signed ? INT32_MAX : UINT32_MAX);
  if (!is_signed) return let(is_quotient ? dividend / divisor : dividend % divisor);
  check_fits(-atom.dividend, INT32_MAX);
  return let(call(is_quotient ? "floor_quotient" : "floor_remainder", kU32, {dividend, divisor}));
}

Value Builder::index(const Expr& position) {
  if (!position.has_variables()) return module_.size(position);
  // Everything that does not vary within a dispatch is worked out by the host.
  using Scaled = std::pair<Value, Expr>;
  std::vector<Scaled> terms;
  Expr offset = position.constant();
  for (const Term* term : in_printing_order(position)) {
    Expr scale = term->coefficient;
    Value varying;
    for (const AtomRef& factor : term->factors) {
      if (factor->has_variables) varying = varying ? varying * index(*factor) : index(*factor);
      if (!factor->has_variables) scale = scale * Expr(factor);
    }
    const auto same = varying ? std::ranges::find(terms, varying, &Scaled::first) : terms.end();
    Expr& sum = !varying ? offset : same != terms.end() ? same->second : terms.emplace_back(varying, 0).second;
    sum = sum + scale;
  }
  if (offset != 0) terms.emplace_back(Value(), offset);

  Value sum;
  for (const auto& [varying, scale] : terms) {
    const bool subtracts = scale.is_constant() && scale.constant() < 0;
    const Expr amount = subtracts ? -scale : scale;
    const Value term = !varying ? module_.size(amount) : amount == 1 ? varying : varying * module_.size(amount);
    sum = subtracts ? (sum ? sum : 0) - term : sum ? sum + term : term;
  }
  return let(sum);
}

Value Builder::less(const Expr& a, const Expr& b) {
  if (surely_less(a, b)) return boolean(true);
  if (surely_nonnegative(a - b)) return boolean(false);
  // Where the lanes of a vector cross a boundary together, this gives them one condition.
  const Expr difference = a - b, quarter = difference / 4;
  const Value margin = let(index(atom_count(quarter) <= atom_count(difference) ? quarter : difference));
  return convert(margin, kI32) < literal(kI32, 0);
}

Expr Builder::clamped(const Value& value, const Dim& extent) {
  return extent == 1 ? Expr(0) : variable(call("min", kU32, {value, module_.size(extent - 1)}), extent);
}

Quad Builder::quad(const Expr& q, const Dim& extent) {
  const bool is_whole = extent % 4 == 0;
  Quad quad;
  for (int lane = 0; lane < 4; ++lane) {
    const Expr position = q * 4 + lane;
    const Value& in_range = quad.in_range.emplace_back(is_whole ? boolean(true) : less(position, extent));
    quad.positions.push_back(is_true(in_range) ? position : clamped(index(position), extent));
  }
  return quad;
}

}  // namespace weft::kir

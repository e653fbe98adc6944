#include "wgsl/bypasses.h"

#include <algorithm>

namespace weft::wgsl {
namespace {

using Kind = kir::Statement::Kind;

// The end of a dispatch's range of workgroups, which no compiler knows to be positive.
kir::Value positive() { return kir::uniform(1); }

template <class Test>
bool anywhere_in(const kir::Statement& statement, Test test) {
  const auto inside = [&](const kir::Statement& inner) { return anywhere_in(inner, test); };
  return test(statement) || std::ranges::any_of(statement.body, inside) ||
         std::ranges::any_of(statement.otherwise, inside);
}

bool forks(const kir::Statement& outer) {
  return anywhere_in(outer, [](const kir::Statement& statement) {
    const auto branches = [](const kir::Value& x) { return x->kind == kir::Value::Kind::source && x->number != 0; };
    return !statement.otherwise.empty() || std::ranges::any_of(statement.values, branches);
  });
}

// A statement that returns may be the function's last, which nothing may lead round. The function's bypass serves it.
void bypass(kir::Statement& statement, bool is_else_if = false) {
  const bool needs_one = statement.kind == Kind::branch && !is_else_if && forks(statement) &&
                         !anywhere_in(statement, [](const kir::Statement& inner) { return inner.kind == Kind::ret; });
  for (kir::Statement& inner : statement.body) bypass(inner);
  for (kir::Statement& inner : statement.otherwise) bypass(inner, statement.otherwise.size() == 1);
  if (needs_one) statement = {Kind::branch, {kir::operation("!=", {positive(), 0})}, {std::move(statement)}};
}

}  // namespace

void add_bypasses(kir::Block& function, const kir::Values& zero) {
  if (std::ranges::none_of(function, forks)) return;
  for (kir::Statement& statement : function) bypass(statement);
  function.insert(function.begin(), {Kind::branch, {equal(positive(), 0)}, {{Kind::ret, zero}}});
}

}  // namespace weft::wgsl

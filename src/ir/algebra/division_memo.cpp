#include "ir/algebra/division_memo.h"

#include <utility>

#include "base/math.h"

namespace weft::ir {
namespace {

constexpr size_t kMaxResults = 1 << 14;

thread_local DivisionMemo* current = nullptr;

}  // namespace

uint64_t division_hash(const Expr& a, const Expr& b, Atom::Kind kind) {
  return mix(mix(static_cast<uint64_t>(kind), a.hash()), b.hash());
}

DivisionMemo::DivisionMemo() : outer_(std::exchange(current, this)) {}

DivisionMemo::~DivisionMemo() { current = outer_; }

Expr DivisionMemo::recall(const Expr& a, const Expr& b, Atom::Kind kind, Divide divide) {
  if (current == nullptr || a.is_constant()) return divide(a, b, kind);
  std::unordered_map<uint64_t, Expr>& results = current->results_;
  const uint64_t key = division_hash(a, b, kind);
  if (const auto known = results.find(key); known != results.end()) return known->second;
  Expr result = divide(a, b, kind);
  if (results.size() == kMaxResults) results.clear();
  results.emplace(key, result);
  return result;
}

}  // namespace weft::ir

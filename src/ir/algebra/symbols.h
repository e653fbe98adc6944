#pragma once

#include <unordered_map>
#include <unordered_set>

#include "ir/algebra/expr.h"

namespace weft::ir {

// Questions about sizes. Each is answered from the hints, and recorded as a guard that later calls must satisfy to
// reuse what is being compiled. Every guard can cost a recompilation, so ask only what changes the outcome.
bool is_equal(const Dim& a, const Dim& b);
bool is_less(const Dim& a, const Dim& b);
inline bool is_at_most(const Dim& a, const Dim& b) { return !is_less(b, a); }
Dim smaller(const Dim& a, const Dim& b);
Dim larger(const Dim& a, const Dim& b);
// Guards the exact value.
int64_t fixed(const Dim& a);

// For choices that are right either way. The answer is recorded as a preference: a call that fails one can run at once,
// and gets a better plan later.
bool prefers_at_most(const Dim& a, const Dim& b);
// For a choice that only suits small sizes, in place of one that suits all. Yes is a guard, and no a preference.
bool specializes_for_at_most(const Dim& a, const Dim& b);
// The same for a choice that is only slower up to `bearable`. A general plan takes it that far.
bool specializes_for_at_most(const Dim& a, const Dim& b, const Dim& bearable);

// The same size. One whose expression has grown long is spelled with a symbol that stands for it, which bounds the cost
// of all later arithmetic however many layers have added to it.
Dim abbreviated(const Dim& a);

struct Guard {
  enum class Test : uint8_t { zero, nonzero, nonnegative };

  Expr value;
  Test test;

  bool holds(std::span<const int64_t> symbol_values) const;
};

// A symbol that abbreviates an expression of earlier ones.
struct Definition {
  size_t symbol;
  Expr value;
};

// The symbols of one compilation, and what it has assumed about them.
class Symbols {
 public:
  Dim add(std::string name, int64_t hint, std::optional<int64_t> minimum);
  void assume(const Guard& guard);
  void prefer(const Guard& guard);
  // A symbol for `value`, whose hint is not negative. Equal values get the same one.
  Dim define(const Expr& value);

  const std::vector<int64_t>& hints() const { return hints_; }
  const std::vector<std::string>& names() const { return names_; }
  const std::vector<Guard>& guards() const { return guards_; }
  const std::vector<Guard>& preferences() const { return preferences_; }
  const std::vector<Definition>& definitions() const { return definitions_; }

  // Guards can show a symbol to equal an expression of earlier ones. Lowering again after `restart` uses that
  // expression from the start, so that equal sizes are spelled alike and index arithmetic cancels.
  bool found_aliases() const { return !aliases_.empty(); }
  void restart();

  bool is_general = false;  // The plan is to be valid for as many sizes as it can.

 private:
  void note_alias(const Expr& zero);

  std::vector<int64_t> hints_;
  std::vector<std::string> names_, names_before_restart_;
  std::vector<Expr> spellings_;  // What `add` returned for each symbol.
  std::vector<Guard> guards_, preferences_;
  std::vector<Definition> definitions_;
  std::unordered_map<uint64_t, Expr> defined_;  // By the hash of the value.
  std::unordered_set<uint64_t> guard_hashes_, preference_hashes_;
  std::unordered_map<uint32_t, Expr> aliases_, aliases_before_restart_;
};

}  // namespace weft::ir

#pragma once

#include <unordered_map>

#include "kir/module.h"

namespace weft::kir {

// The four positions 4q to 4q + 3 of an axis. Those past its end repeat the last one.
struct Quad {
  std::vector<ir::Expr> positions;
  Values in_range;
};

// Builds one function. Equal expressions in scope are computed once.
class Builder {
 public:
  using Body = std::function<void()>;

  Builder(Module& module, std::string name, Values parameters)
      : module_(module), function_{std::move(name), std::move(parameters)}, scopes_(1) {}

  // Adds the function to the module.
  void finish(const Value& result = {});

  // Names an expression, which must not read a variable that changes later.
  Value let(const Value& value, std::string name = {});
  Value var(const Value& initial);
  void assign(const Value& place, const Value& value) { add({Statement::Kind::assign, {place, value}}); }
  void run(const Value& effect) { add({Statement::Kind::run, {effect}}); }
  void barrier() { run(call("workgroupBarrier", kVoid)); }
  void return_if(const Value& condition, const Value& result = {});
  // A certain condition leaves no branch.
  void when(const Value& condition, const Body& then, const Body& otherwise = nullptr);
  // The body gets the counter as index arithmetic.
  void loop(const Value& first, const ir::Dim& end, int64_t step, const std::function<void(const ir::Expr&)>& body);
  // Until the body returns a true condition.
  void repeat(const std::function<Value()>& body);

  // Scoped memory for anything else that is worth computing once.
  const Values* recall(uint64_t key) const;
  void remember(uint64_t key, Values values) { scopes_.back().known[key] = std::move(values); }

  // The u32 value of index arithmetic. Negative values wrap.
  Value index(const ir::Expr& position);
  // The other way, for a value below `extent`.
  ir::Expr variable(const Value& value, const ir::Dim& extent) { return ir::Expr::variable(let(value)->name, extent); }
  // Likewise for any value, which it limits to extent - 1.
  ir::Expr clamped(const Value& value, const ir::Dim& extent);
  Value less(const ir::Expr& a, const ir::Expr& b);
  // q must be below ceil(extent / 4).
  Quad quad(const ir::Expr& q, const ir::Dim& extent);

 private:
  struct Scope {
    Block statements;
    std::unordered_map<uint64_t, Values> known;
  };

  void add(Statement statement) { scopes_.back().statements.push_back(std::move(statement)); }
  Block nested(const Body& body);
  Value fresh(Type type) { return named("v" + std::to_string(names_++), type); }
  Value index(const ir::Atom& atom);

  Module& module_;
  Function function_;
  std::vector<Scope> scopes_;
  int names_ = 0;
};

}  // namespace weft::kir

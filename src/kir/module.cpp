#include "kir/module.h"

#include <algorithm>

namespace weft::kir {
namespace {

void visit_tree(const Value& value, const std::function<void(const Value&)>& visit) {
  for (const Value& operand : value->operands) visit_tree(operand, visit);
  visit(value);
}

}  // namespace

Value Module::size(const ir::Expr& size) {
  if (size.is_constant()) return size.constant();
  const auto position = static_cast<size_t>(std::ranges::find(uniforms, size) - uniforms.begin());
  if (position == uniforms.size()) uniforms.push_back(size);
  return uniform(kReservedUniforms + position);
}

void for_each_value(std::span<const Statement> block, const std::function<void(const Value&)>& visit) {
  for (const Statement& statement : block) {
    for (const Value& value : statement.values) visit_tree(value, visit);
    for_each_value(statement.body, visit);
    for_each_value(statement.otherwise, visit);
  }
}

void unroll(Block& block, const std::map<std::string, int64_t>& constants) {
  using enum Statement::Kind;
  Block unrolled;
  for (Statement& statement : block) {
    unroll(statement.body, constants);
    unroll(statement.otherwise, constants);
    if (statement.kind != unrolled_loop) {
      unrolled.push_back(std::move(statement));
      continue;
    }
    const Value &counter = statement.values[0], &end = statement.values[1];
    const int64_t count =
        end->kind == Value::Kind::literal ? static_cast<int64_t>(end->number) : constants.at(end->name);
    for (int64_t i = 0; i < count; ++i) {
      Block& copy = unrolled.emplace_back(Statement{scope, {}, statement.body}).body;
      copy.insert(copy.begin(), Statement{constant, {counter, i}});
    }
  }
  block = std::move(unrolled);
}

size_t count_reads(std::span<const Statement> block) {
  size_t reads = 0;
  for_each_value(block, [&](const Value& x) { reads += x->kind == Value::Kind::access && is_read(x->access) ? 1 : 0; });
  return reads;
}

}  // namespace weft::kir

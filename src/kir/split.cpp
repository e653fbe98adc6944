#include "kir/split.h"

#include <algorithm>

namespace weft::kir {
namespace {

using Names = std::set<uint64_t>;  // Their hashes.
using enum Statement::Kind;

constexpr Type kFourWords = kU32.vector(4);

void note_names(const Statement& statement, Names& names) {
  for_each_value({&statement, 1}, [&](const Value& x) {
    if (x->kind == Value::Kind::name) names.insert(x->hash);
  });
}

bool defines_one_of(const Statement& statement, const Names& names) {
  return statement.kind <= var && names.contains(statement.values[0]->hash);
}

// A variable may be set by a branch that reads.
bool is_tied_to_memory(const Statement& statement) { return statement.kind != let || count_reads({&statement, 1}) > 0; }

// The statements that the reads need, and the names that come of those reads.
std::pair<Block, Names> up_to_reads(std::span<const Statement> block) {
  Block first;
  Names needed, loaded;
  for (auto statement = block.rbegin(); statement != block.rend(); ++statement) {
    if (!is_tied_to_memory(*statement) && !defines_one_of(*statement, needed)) continue;
    note_names(first.emplace_back(*statement), needed);
  }
  std::ranges::reverse(first);
  for (const Statement& statement : first) {
    Names used;
    note_names(statement, used);
    const bool uses_loaded = std::ranges::any_of(used, [&](uint64_t name) { return loaded.contains(name); });
    if (statement.kind <= var && (uses_loaded || is_tied_to_memory(statement)))
      loaded.insert(statement.values[0]->hash);
  }
  return {std::move(first), std::move(loaded)};
}

}  // namespace

bool split_after_reads(Module& module, std::string second) {
  Function& first = module.functions.back();
  const Value given = named("words", kFourWords), result = first.body.back().values[0];
  const auto steps = std::span(first.body).first(first.body.size() - 1);
  auto [reads, loaded] = up_to_reads(steps);

  // What was not loaded is computed again, which takes no registers meanwhile.
  Block rest = {first.body.back()};
  Names needed;
  note_names(rest[0], needed);
  Values words;
  bool fits = count_reads(rest) == 0;
  for (auto statement = steps.rbegin(); statement != steps.rend() && fits; ++statement) {
    if (!defines_one_of(*statement, needed)) continue;
    if (!defines_one_of(*statement, loaded)) {
      note_names(rest.emplace_back(*statement), needed);
      continue;
    }
    const Value& name = statement->values[0];
    const Type type = name.type();
    fits = type.length == 0 && type.scalar != Scalar::boolean && words.size() + type.lanes <= 4;
    if (!fits) break;
    Values lanes;
    for (const Value& lane : type.lanes == 1 ? Values{name} : name.lanes()) {
      lanes.push_back(bitcast(given.lane(words.size()), type.element()));
      words.push_back(bitcast(lane, kU32));
    }
    rest.push_back({let, {name, vector_of(lanes)}});
  }
  std::ranges::reverse(rest);
  words.resize(4, 0);

  if (fits) {
    reads.push_back({ret, {vector_of(words)}});
    first.body = std::move(reads);
  } else {
    first.body.back().values[0] = bitcast(result, kFourWords);
    rest = {{ret, {bitcast(given, result.type())}}};
  }
  first.result = kFourWords;
  Values parameters = first.parameters;
  const bool needs_parameters =
      fits && std::ranges::any_of(parameters, [&](const Value& x) { return needed.contains(x->hash); });
  parameters.push_back(given);
  module.functions.push_back({std::move(second), std::move(parameters), result.type(), std::move(rest)});
  return needs_parameters;
}

}  // namespace weft::kir

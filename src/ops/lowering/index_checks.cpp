#include "ops/lowering/index_checks.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "base/math.h"
#include "ir/evaluate.h"
#include "ir/index.h"

namespace weft::ops {
namespace {

using namespace ir;

// In elements computed. The host may do the first much in every call, and the second once, or to explain a failure.
constexpr int64_t kSteadyWork = 1 << 10, kOneOffWork = 1 << 18;
constexpr size_t kMaxEvaluatedNodes = 256;
// A report's word is 0, or a bad value as an int32 with this bit flipped.
constexpr uint32_t kSignBit = 1U << 31U;

// A tensor with the same set of elements, and no repeats that a broadcast makes.
Value distinct_elements(Value x) {
  for (;;) {
    for (int axis = 0; x.node()->op == Op::view && axis < x.rank(); ++axis) {
      if (x.node()->view().axes[axis] < 0 && x.dim(axis) != 1) x = slice(x, axis, 0, 1);
    }
    if (!is_rearrangement(*x.node())) return x;
    x = x.node()->inputs[0];
  }
}

Value report_word(const IndexCheck& check) {
  Graph& graph = check.values.graph();
  graph.set_origin(check.origin);
  const DType type = check.values.dtype() == DType::i32 && check.most.hint() <= INT32_MAX ? DType::i32 : DType::i64;
  const Value x = cast(reshape(check.values, {check.values.size()}), type);
  const Value is_bad = (x < size_scalar(graph, type, check.least)) | (x > size_scalar(graph, type, check.most));
  const Value word = bitcast(cast(clamp(x, -INT32_MAX, INT32_MAX), DType::i32), DType::u32) ^ kSignBit;
  return reduce_max(select(is_bad, word, 0), {0});
}

std::vector<const Argument*> by_slot(const Arguments& arguments) {
  std::vector<const Argument*> inputs;
  inputs.reserve(arguments.size());
  for (const Bundle<Argument>& bundle : arguments) {
    for (const Argument& argument : bundle.items) inputs.push_back(&argument);
  }
  return inputs;
}

Error out_of_range(const IndexCheck& check, const std::string& value, std::span<const int64_t> symbols) {
  return {ErrorKind::bad_input, format("{} {} is outside the range {} to {}; {}", check.subject, value,
                                       check.least.evaluate(symbols), check.most.evaluate(symbols), check.remedy)};
}

}  // namespace

Error IndexCheck::fault(int64_t value, std::span<const int64_t> symbols) const {
  return out_of_range(*this, std::to_string(value), symbols);
}

void IndexChecks::add(IndexCheck check) {
  if (!is_integer(check.values.dtype()))
    invalid("the indices are {}; they must be integers", name(check.values.dtype()));
  if (check.values.size() == 0) return;
  check.values = distinct_elements(check.values);
  on_host_.push_back(std::move(check));
}

Intervals::Leaves IndexChecks::leaves(const Inputs& inputs, const WeightIntervals& weights) const {
  return [this, &inputs, &weights](const ir::Node& leaf) -> std::optional<Interval> {
    if (const Argument* input = leaf.op == Op::input && is_integer(leaf.dtype) ? inputs[leaf.slot()] : nullptr)
      return input->host != nullptr ? interval_of(*input->host) : input->bounds;
    if (leaf.op == Op::weight && weights.contains(leaf.slot())) return weights.at(leaf.slot());
    return std::ranges::count(random_, &leaf) != 0 ? std::optional(interval_of(leaf.dtype)) : std::nullopt;
  };
}

bool IndexChecks::is_proven(const IndexCheck& check, std::span<const int64_t> symbols) const {
  const Interval bounds = intervals_.of(check.values.node());
  return bounds.least >= static_cast<double>(check.least.evaluate(symbols)) &&
         bounds.most <= static_cast<double>(check.most.evaluate(symbols));
}

// Computes the values, if the host can. `is_constant` tells whether they are the same in every call.
IndexChecks::Verdict IndexChecks::evaluate(const IndexCheck& check, const Inputs& inputs,
                                           std::span<const int64_t> symbols, bool& is_constant) const {
  std::vector<HostTensor> operands(inputs.size());
  std::unordered_set<const ir::Node*> seen;
  int64_t work = 0;
  bool has_no_variables = true;
  is_constant = false;
  for (Nodes waiting = {check.values.node()}; !waiting.empty();) {
    const ir::Node& node = *waiting.back();
    waiting.pop_back();
    if (!seen.insert(&node).second) continue;
    if (node.has(OpTraits::costly) || node.op == Op::weight ||
        (node.op == Op::input && inputs[node.slot()]->host == nullptr) || std::ranges::count(random_, &node) != 0)
      return {false};
    if (node.op == Op::input) operands[node.slot()] = *inputs[node.slot()]->host;
    if (node.op != Op::input && node.op != Op::constant && node.op != Op::reshape)
      work += node.size().evaluate(symbols);
    // Summing an element is far quicker than computing one.
    if (node.op == Op::reduce) work += node.inputs[0]->size().evaluate(symbols) / 16;
    if (work > kOneOffWork || seen.size() > kMaxEvaluatedNodes) return {false};
    has_no_variables &= node.op != Op::input && node.op != Op::sizes && is_static(node);
    waiting.insert(waiting.end(), node.inputs.begin(), node.inputs.end());
  }

  is_constant = has_no_variables;
  const HostTensor values = ir::evaluate({check.values.node()}, {.symbols = symbols, .inputs = operands})[0];
  const int64_t least = check.least.evaluate(symbols), most = check.most.evaluate(symbols);
  for (int64_t i = 0; i < values.size(); ++i) {
    if (const int64_t value = values.integer(i); value < least || value > most)
      return {true, check.fault(value, symbols)};
  }
  return {work <= kSteadyWork};
}

void IndexChecks::place(const Arguments& arguments, std::span<const int64_t> symbols, const WeightIntervals& weights) {
  // A model's layers repeat their checks.
  std::set<std::pair<const ir::Node*, uint64_t>> seen;
  List checks;
  Nodes roots;
  for (IndexCheck& check : std::exchange(on_host_, {})) {
    if (!seen.emplace(check.values.node(), mix(check.least.hash(), check.most.hash())).second) continue;
    roots.push_back(check.values.node());
    checks.push_back(std::move(check));
  }
  const Inputs inputs = by_slot(arguments);
  intervals_ = Intervals(roots, symbols, leaves(inputs, weights));

  List for_gpu;
  roots.clear();
  for (IndexCheck& check : checks) {
    bool is_constant = !intervals_.varies(check.values.node());
    const Verdict verdict = is_proven(check, symbols) ? Verdict() : evaluate(check, inputs, symbols, is_constant);
    if (is_constant && !verdict.fault && check.least.is_constant() && check.most.is_constant()) continue;
    if (verdict.is_decided) roots.push_back(check.values.node());
    (verdict.is_decided ? on_host_ : for_gpu).push_back(std::move(check));
  }
  intervals_.keep(roots);
  if (for_gpu.empty()) return;
  std::vector<Value> words;
  std::ranges::transform(for_gpu, std::back_inserter(words), report_word);
  report_ = concat(words, 0);
  on_gpu_ = std::make_shared<const List>(std::move(for_gpu));
}

IndexChecks::Verdict IndexChecks::on_host(const Arguments& arguments, std::span<const int64_t> symbols) const {
  if (on_host_.empty()) return {};
  const Inputs inputs = by_slot(arguments);
  intervals_.update(symbols, leaves(inputs, {}));
  for (const IndexCheck& check : on_host_) {
    if (is_proven(check, symbols)) continue;
    bool is_constant = false;
    if (Verdict verdict = evaluate(check, inputs, symbols, is_constant); !verdict.is_decided || verdict.fault)
      return verdict;
  }
  return {};
}

std::optional<Error> fault_in(const HostTensor& report, const IndexChecks::List& checks,
                              std::span<const int64_t> symbols) {
  for (size_t i = 0; i < checks.size(); ++i) {
    const auto word = static_cast<uint32_t>(report.bits(static_cast<int64_t>(i)));
    if (word == 0) continue;
    const auto value = static_cast<int32_t>(word ^ kSignBit);
    const char* beyond = value == INT32_MAX ? " or more" : value == -INT32_MAX ? " or less" : "";
    return out_of_range(checks[i], format("{}{}", value, beyond), symbols);
  }
  return std::nullopt;
}

}  // namespace weft::ops

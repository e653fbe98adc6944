#include "runtime/host/host_path.h"

#include <algorithm>
#include <cmath>

#include "ir/evaluate.h"
#include "passes/rewrite/rewrites.h"
#include "runtime/host/host_kernels.h"

namespace weft::runtime {
namespace {

using namespace ir;
using SymbolValues = std::span<const int64_t>;

constexpr size_t kMaxPrograms = 16;

// Rough costs in nanoseconds. The trip is that of a desktop GPU under Node; in a browser it takes several times longer.
constexpr double kRoundTrip = 300'000;
constexpr double kMovedByte = 0.5;
constexpr double kStep = 500;
constexpr double kEvaluatedElement = 20;
constexpr double kScannedElement = 1;
constexpr double kSelectedElement = 200;

enum class Method : uint8_t { evaluate, copy, select };

Method method_of(const Node& node) {
  if (node.op != Op::view || bit_width(node.dtype) < 8) return Method::evaluate;
  const Node& input = *node.inputs[0];
  return input.op == Op::sort && input.inputs[0]->dtype == DType::f32 ? Method::select : Method::copy;
}

// A selection stands for a view, the sort that it reads, and the view that the sort reads, if any.
const Node& rows_of(const Node& selection) { return *selection.inputs[0]->inputs[0]; }

Nodes operands_of(const Node& node) {
  if (method_of(node) != Method::select) return node.inputs;
  const Node& rows = rows_of(node);
  return {rows.op == Op::view ? rows.inputs[0] : &rows};
}

// The shorter end of the sorted rows that holds all that a selection reads.
SortEnd end_read_by(const Node& selection, SymbolValues symbols) {
  int64_t first = selection.offsets().back().evaluate(symbols);
  int64_t last = first;
  for (int axis = 0; axis < selection.rank(); ++axis) {
    if (selection.view().axes[axis] != selection.inputs[0]->rank() - 1) continue;
    const int64_t reach = (selection.shape[axis].evaluate(symbols) - 1) * selection.view().steps[axis];
    (reach < 0 ? first : last) += reach;
  }
  const int64_t from_first = selection.inputs[0]->shape.back().evaluate(symbols) - first;
  // At least one, though the selection may be empty in this call.
  return {std::max<int64_t>(std::min(from_first, last + 1), 1), from_first <= last};
}

// Computes only the elements that a slice keeps. That is how TopK comes to read k places of its sort, and not all.
Value slice_operands(const Node& old, const Nodes& inputs) {
  if (old.op != Op::view || inputs[0]->op != Op::elementwise || old.size().hint() >= inputs[0]->size().hint())
    return {};
  Node sliced = *inputs[0];
  sliced.shape = old.shape;
  for (const Node*& operand : sliced.inputs) operand = passes::rebuild(old, {operand}, operand->dtype).node();
  return old.graph->add(std::move(sliced));
}

Nodes steps_towards(const Nodes& roots) {
  std::unordered_set<const Node*> needed(roots.begin(), roots.end());
  Nodes steps = reachable(roots);
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    if (!needed.contains(*step)) continue;
    for (const Node* operand : operands_of(**step)) needed.insert(operand);
  }
  std::erase_if(steps, [&](const Node* step) { return !needed.contains(step); });
  return steps;
}

double elements_of(const Node& node, SymbolValues symbols) {
  double count = 1;
  for (const Dim& dim : node.shape) count *= static_cast<double>(dim.evaluate(symbols));
  return count;
}

// How many elements the evaluator reads or writes.
double evaluator_work(const Node& node, SymbolValues symbols) {
  const double elements = elements_of(node, symbols);
  const auto extent = [&](const Dim& dim) { return static_cast<double>(dim.evaluate(symbols)); };
  switch (node.op) {
    case Op::input:
    case Op::constant:
    case Op::reshape:
      return 0;
    case Op::matmul:
    case Op::conv:
      return elements * extent(depth_of(node));
    case Op::sort:
      return elements * std::log2(extent(node.shape.back()) + 1);
    case Op::reduce:
    case Op::extremes:
      return elements_of(*node.inputs[0], symbols);
    case Op::scatter:
      return elements + elements_of(*node.inputs[1], symbols);
    case Op::recurrent:
    case Op::linear_attention:
    case Op::linear_state:
    case Op::suppress:
      return INFINITY;
    default:
      return elements;
  }
}

double cost_of(const Node& step, SymbolValues symbols) {
  const Method method = method_of(step);
  if (method == Method::evaluate) return evaluator_work(step, symbols) * kEvaluatedElement;
  const double copying = elements_of(step, symbols) * kScannedElement;
  if (method == Method::copy) return copying;
  const Node& rows = rows_of(step);
  const double selected_share =
      static_cast<double>(end_read_by(step, symbols).count) / static_cast<double>(rows.shape.back().evaluate(symbols));
  return copying + elements_of(rows, symbols) * (kScannedElement + selected_share * kSelectedElement);
}

bool beats_round_trip(const Nodes& steps, const ops::LoweredStage& stage, SymbolValues symbols) {
  const auto moving = [&](const Node& node) {
    return elements_of(node, symbols) * bit_width(node.dtype) / 8 * kMovedByte;
  };
  double saving = kRoundTrip;
  for (const Node* step : steps)
    saving += (step->op == Op::input ? moving(*step) : 0) - kStep - cost_of(*step, symbols);
  for (const Bundle<Value>& result : stage.results) {
    for (const Value& value : result.items) saving += moving(*value.node());
  }
  return saving > 0;
}

HostTensor compute(const Node& step, const std::vector<HostTensor>& operands, const Bindings& bindings) {
  const Method method = method_of(step);
  if (method == Method::evaluate) return evaluate_node(step, operands, bindings);
  const SymbolValues symbols = bindings.symbols;
  const HostTensor source = method == Method::copy
                                ? operands[0]
                                : sort_end(operands[0], locate(rows_of(step), symbols), end_read_by(step, symbols));
  return copy_strided(source, locate(step, symbols)).reshaped(evaluate(step.shape, symbols));
}

}  // namespace

HostPath::Program HostPath::compile(const ops::Arguments& arguments) const {
  Program program{ops::lower(model_, entry_, arguments).wait(), {}};
  ops::LoweredStage& stage = program.stage;
  stage.checks.place(arguments, stage.symbols->hints(), {});
  if (!stage.interruption && !stage.signature.first_draw && !stage.checks.report()) {
    Nodes roots;
    for (const Bundle<Value>& result : stage.results) {
      for (const Value& value : result.items) roots.push_back(value.node());
    }
    roots = passes::rewrite(passes::widen_statistics(roots), slice_operands);
    auto next = roots.begin();
    for (Bundle<Value>& result : stage.results) {
      for (Value& value : result.items) value = *next++;
    }
    program.steps = steps_towards(roots);
  }
  stage.signature.guards = stage.symbols->guards();
  return program;
}

std::optional<HostPath::Results> HostPath::run(const ops::Arguments& arguments) {
  if (model_.node_labels.size() != 1 || !model_.weights.empty()) return std::nullopt;
  std::vector<HostTensor> inputs;
  for (const Bundle<ops::Argument>& bundle : arguments) {
    for (const ops::Argument& argument : bundle.items) {
      if (argument.host == nullptr) return std::nullopt;
      inputs.push_back(*argument.host);
    }
  }

  std::optional<std::vector<int64_t>> symbols;
  for (auto program = programs_.begin(); program != programs_.end() && !symbols; ++program) {
    symbols = program->stage.signature.match(arguments);
    if (symbols) programs_.splice(programs_.begin(), programs_, program);
  }
  if (!symbols) {
    programs_.push_front(compile(arguments));
    if (programs_.size() > kMaxPrograms) programs_.pop_back();
    symbols = programs_.front().stage.symbols->hints();
  }
  const auto& [stage, steps] = programs_.front();
  if (steps.empty() || !beats_round_trip(steps, stage, *symbols)) return std::nullopt;
  const ops::IndexChecks::Verdict verdict = stage.checks.on_host(arguments, *symbols);
  if (verdict.fault) throw Error(*verdict.fault);
  if (!verdict.is_decided) return std::nullopt;

  std::unordered_map<const Node*, HostTensor> values;
  for (const Node* step : steps) {
    std::vector<HostTensor> operands;
    for (const Node* operand : operands_of(*step)) operands.push_back(values.at(operand));
    values.emplace(step, compute(*step, operands, {.symbols = *symbols, .inputs = inputs}));
  }
  Results results;
  for (const Bundle<Value>& result : stage.results)
    results.push_back(result.map([&](const Value& value) { return values.at(value.node()); }));
  return results;
}

}  // namespace weft::runtime

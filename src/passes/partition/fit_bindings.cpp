// The fuser never exceeds the bindings by choice, so a kernel that does is one primitive and the views that it reads
// through. Each remedy here leaves kernels that reach less, and the fuser then has another go.
#include "passes/partition/fit_bindings.h"

#include <algorithm>
#include <cmath>

#include "base/math.h"
#include "ir/scalar_functions.h"
#include "passes/layout/segments.h"
#include "passes/layout/tensors.h"
#include "passes/partition/crop.h"
#include "passes/partition/segmented_reads.h"

namespace weft::passes {
namespace {

std::vector<Value> copies_of(const Nodes& nodes, const CopyOf& copy_of) {
  std::vector<Value> copies;
  for (const Node* node : nodes) copies.push_back(copy_of(node));
  return copies;
}

class BindingSplitter {
 public:
  BindingSplitter(const Nodes& results, const Groups& groups, const Limits& limits)
      : limits_(limits), chunks_(reachable(results)), layouts_(lay_out_roots(groups, results, limits)) {
    const std::vector<Nodes> operands = operands_of(groups, limits);
    for (size_t i = 0; i < groups.size(); ++i) {
      const Node& root = *groups[i].root;
      if (root.op == Op::assemble) continue;
      if (chunks_.bindings(&root, operands[i], limits) > limits.max_storage_buffers) split(root, operands[i]);
    }
  }

  bool is_needed() const { return cuts_ || !remedies_.empty(); }
  bool needs_fixed_sizes() const { return cuts_; }
  Value replace(const Node& old, const CopyOf& copy_of) const {
    const auto remedy = remedies_.find(&old);
    return remedy != remedies_.end() ? remedy->second(copy_of) : Value();
  }

 private:
  bool is_large(const Node& node) const { return node.size().hint() > elements_per_segment(node.dtype, limits_); }
  const Node* shown(const Node* x) const {
    return shown_tensor(x, [&](const Node* node) { return layouts_.is_in_memory(node); });
  }

  // How many segments of the tensor behind `x` lie between the first and the last element that it shows.
  double reach(const Node* x) const {
    const Node* tensor = shown(x);
    if (!layouts_.is_in_memory(tensor) || !is_large(*tensor)) return 0;
    int64_t elements = tensor->size().hint();
    for (; x != tensor; x = x->inputs[0]) {
      if (const std::optional<Span> span = span_of_view(*x)) elements = span->last - span->first + 1;
    }
    return static_cast<double>(elements) / static_cast<double>(elements_per_segment(tensor->dtype, limits_));
  }

  void split(const Node& root, const Nodes& operands) {
    if (root.inputs.empty()) return;
    // Partial spans need to know the layout.
    bool waits = false;
    for (const Node* operand : operands) {
      if (layouts_.is_in_memory(operand) && is_large(*operand) && !is_row_major(*operand))
        waits |= cut_into_segments(*operand);
    }
    if (waits || ((is_large(root) || chunks_.bindings(&root, limits_) > 2) && cut_into_segments(root))) return;

    const auto widest = std::ranges::max_element(root.inputs, {}, [&](const Node* x) { return reach(x); });
    const auto input = static_cast<size_t>(widest - root.inputs.begin());
    if (reach(*widest) <= 1 && (root.op == Op::gather || root.op == Op::scatter) && root.inputs[0]->rank() > 1) {
      remedies_[&root] = [&root](const CopyOf& copy_of) {
        return with_flat_coordinate(root, copies_of(root.inputs, copy_of));
      };
    } else if (!is_large(*shown(*widest)) || !is_row_major(*shown(*widest))) {
      return;
    } else if (!is_large(**widest) || (root.op == Op::gather && input == 0)) {
      read_apart(root, input);
    } else {
      halve(root, input);
    }
  }

  void cut(const Node& node, int axis, int64_t chunks) {
    cuts_ = true;
    const Chunking chunking{&node, axis, divide_up(node.shape[axis].hint(), chunks), layouts_.storage_of(&node).order};
    remedies_[&node] = [this, chunking](const CopyOf& copy_of) {
      return compute_in_chunks(chunking, [&](const Node* x) { return layouts_.is_in_memory(x); }, copy_of);
    };
  }

  // Along the outermost axis in memory, so that each chunk lies in two segments at most.
  bool cut_into_segments(const Node& node) {
    for (const int axis : layouts_.storage_of(&node).order) {
      if (node.shape[axis].hint() == 1 || !cuts_of_inputs(node, {axis, 0, 1})) continue;
      cut(node, axis, std::max(chunks_.bindings(&node, limits_), 2U));
      return true;
    }
    return false;
  }

  void read_apart(const Node& root, size_t input) {
    const Node* tensor = shown(root.inputs[input]);
    cuts_ |= !tensor->size().is_constant();
    remedies_[&root] = [this, &root, input, tensor](const CopyOf& copy_of) -> Value {
      const std::vector<Value> inputs = copies_of(root.inputs, copy_of);
      const Node* copied = copy_of(tensor).node();
      if (shown_tensor(inputs[input].node(), [&](const Node* x) { return x == copied; }) != copied) return {};
      if (root.op == Op::gather && input == 0)
        return read_by_segments(inputs[0], copied, {inputs.begin() + 1, inputs.end()}, limits_);
      Node node = root;
      for (size_t i = 0; i < inputs.size(); ++i) node.inputs[i] = inputs[i].node();
      node.inputs[input] = read_by_segments(inputs[input], copied, {}, limits_).node();
      return root.op == Op::chunk ? chunk(node.inputs[0]) : copied->graph->add(std::move(node));
    };
  }

  Value cropped(const Node* x, const Cut& cut, const CopyOf& copy_of) const {
    return Crop(x, cut, [&](const Crop::Need& need) { return !layouts_.is_in_memory(need.node); }).build(copy_of);
  }

  // The axis of a large input that a reduction, a product or a scatter runs through for every element of its result.
  static bool is_consumed(const Node& root, size_t input, int axis) {
    if (root.op == Op::matmul) return axis == root.rank() - 1 - static_cast<int>(input);
    return root.op == Op::scatter ? input > 0 : root.op == Op::reduce && root.shape[axis] == 1;
  }

  // Cuts the work in two, in the way that narrows the input's reach most, or else across its longest axis.
  void halve(const Node& root, size_t input) {
    const Node* x = root.inputs[input];
    if (!has_fixed_sizes({&root})) {
      cuts_ = true;
      return;
    }
    std::pair<double, int64_t> best(INFINITY, 0);
    const auto is_better = [&](const std::optional<Cut>& half, int64_t extent) {
      if (!half || half->length() == 0) return false;
      const std::pair score(reach(cropped(x, *half, [](const Node* same) { return same; }).node()), -extent);
      const bool wins =
          score.first < 0.9 * best.first || (score.first < 1.1 * best.first && score.second < best.second);
      if (wins) best = score;
      return wins;
    };
    for (int axis = 0; axis < root.rank(); ++axis) {
      const int64_t extent = root.shape[axis].hint();
      const std::optional<InputCuts> cuts = extent > 1 ? cuts_of_inputs(root, {axis, 0, extent / 2}) : std::nullopt;
      if (cuts && is_better((*cuts)[input], extent)) cut(root, axis, 2);
    }
    for (int axis = 0; axis < x->rank(); ++axis) {
      const int64_t extent = x->shape[axis].hint();
      if (extent == 1 || !is_consumed(root, input, axis) || !is_better(Cut{axis, 0, extent / 2}, extent)) continue;
      remedies_[&root] = [this, &root, axis, extent](const CopyOf& copy_of) {
        return in_two_steps(root, {axis, 0, extent / 2}, {axis, extent / 2, extent}, copy_of);
      };
      cuts_ = true;
    }
  }

  Value in_two_steps(const Node& root, const Cut& first, const Cut& second, const CopyOf& copy_of) const {
    const DType wide = is_float(root.dtype) && bit_width(root.dtype) < 32 ? DType::f32 : root.dtype;
    const auto operand = [&](size_t input, Cut half) {
      if (root.op == Op::matmul) half.axis = root.rank() - 1 - static_cast<int>(input);
      return cropped(root.inputs[input], half, copy_of);
    };
    Value total = root.op == Op::scatter ? copy_of(root.inputs[0]) : Value();
    for (const Cut& half : {first, second}) {
      if (root.op == Op::scatter) {
        std::vector<Value> coordinates;
        for (size_t i = 2; i < root.inputs.size(); ++i) coordinates.push_back(operand(i, half));
        total = scatter(total, coordinates, operand(1, half), root.reduction());
        continue;
      }
      const Value left = cast(operand(0, half), wide);
      const Value partial = root.op == Op::matmul ? matmul(left, cast(operand(1, half), wide))
                                                  : reduce(left, root.reduced_axes(), root.reduction());
      total = total ? apply(root.op == Op::matmul ? Fn::add : combiner(root.reduction()), total, partial) : partial;
    }
    return cast(total, root.dtype);
  }

  Limits limits_;
  ChunkPlaces chunks_;
  Tensors layouts_;
  std::unordered_map<const Node*, std::function<Value(const CopyOf&)>> remedies_;
  bool cuts_ = false;
};

// Most graphs are spared the closer look.
bool may_overflow(const Nodes& results, const Limits& limits) {
  return std::ranges::any_of(reachable(results), [&](const Node* node) {
    return node->size().hint() > elements_per_segment(node->dtype, limits) ||
           node->inputs.size() >= limits.max_storage_buffers;
  });
}

}  // namespace

std::optional<Nodes> fit_bindings(const Nodes& results, const Groups& groups, const Limits& limits, Graph& into) {
  if (!may_overflow(results, limits)) return std::nullopt;
  const BindingSplitter splitter(results, groups, limits);
  if (!splitter.is_needed()) return std::nullopt;
  if (splitter.needs_fixed_sizes() && !has_fixed_sizes(results)) return copy_with_fixed_sizes(results, into);
  return copy_graph(results, into,
                    [&](const Node& old, const CopyOf& copy_of) { return splitter.replace(old, copy_of); });
}

}  // namespace weft::passes

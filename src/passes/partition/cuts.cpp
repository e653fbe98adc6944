#include "passes/partition/cuts.h"

#include <algorithm>

#include "base/math.h"
#include "passes/layout/segments.h"

namespace weft::passes {
namespace {

int64_t elements_between(const Node& node, int first_axis, int end_axis) {
  int64_t count = 1;
  for (int axis = first_axis; axis < end_axis; ++axis) count *= node.shape[axis].hint();
  return count;
}

int64_t runs_in_all(const Node& node, const Cut& cut) { return elements_between(node, 0, cut.axis) * cut.runs; }
int64_t stride_of(const Node& node, int axis) { return elements_between(node, axis + 1, node.rank()); }

Cut clipped(const Cut& cut, int64_t start, int64_t extent) {
  return {cut.axis, std::clamp<int64_t>(cut.begin - start, 0, extent), std::clamp<int64_t>(cut.end - start, 0, extent)};
}

// The input must have an axis that splits its elements into as many runs.
std::optional<InputCuts> through_reshape(const Node& node, const Cut& cut) {
  const Node& x = *node.inputs[0];
  int64_t runs = runs_in_all(node, cut);
  int axis = 0;
  while (axis < x.rank() && runs % x.shape[axis].hint() == 0) runs /= x.shape[axis++].hint();
  if (axis == x.rank() || x.shape[axis].hint() % runs != 0) return std::nullopt;
  const int64_t stride = stride_of(node, cut.axis), unit = stride_of(x, axis);
  return InputCuts{Cut{axis, cut.begin * stride / unit, divide_up(cut.end * stride, unit), runs}};
}

std::optional<InputCuts> through_view(const Node& node, const Cut& cut) {
  const int axis = node.view().axes[cut.axis];
  if (axis < 0) return InputCuts(1);
  if (cut.runs > 1) {
    const bool shows_whole_axis = node.view().steps[cut.axis] == 1 && std::ranges::count(node.view().axes, axis) == 1 &&
                                  node.shape[cut.axis].hint() == node.inputs[0]->shape[axis].hint();
    return shows_whole_axis ? std::optional(InputCuts{Cut{axis, cut.begin, cut.end, cut.runs}}) : std::nullopt;
  }
  // Other axes may walk the same one, as a convolution's taps do. They add the halo.
  Cut reach{axis, node.offsets()[axis].hint(), node.offsets()[axis].hint() + 1};
  for (int o = 0; o < node.rank(); ++o) {
    if (node.view().axes[o] != axis) continue;
    const int64_t first = node.view().steps[o] * (o == cut.axis ? cut.begin : 0);
    const int64_t last = node.view().steps[o] * ((o == cut.axis ? cut.end : node.shape[o].hint()) - 1);
    reach.begin += std::min(first, last);
    reach.end += std::max(first, last);
  }
  return InputCuts{reach};
}

std::optional<InputCuts> through_pad(const Node& node, const Cut& cut) {
  const int64_t extent = node.inputs[0]->shape[cut.axis].hint();
  if (extent == node.shape[cut.axis].hint()) return InputCuts{cut, std::nullopt};
  if (cut.runs > 1) return std::nullopt;
  return InputCuts{clipped(cut, node.offsets()[cut.axis].hint(), extent), std::nullopt};
}

std::optional<InputCuts> through_concat(const Node& node, const Cut& cut) {
  if (cut.axis != node.axis()) return InputCuts(node.inputs.size(), cut);
  if (cut.runs > 1) return std::nullopt;
  InputCuts cuts;
  for (int64_t start = 0; const Node* part : node.inputs) {
    cuts.emplace_back(clipped(cut, start, part->shape[cut.axis].hint()));
    start += part->shape[cut.axis].hint();
  }
  return cuts;
}

std::optional<InputCuts> through_conv(const Node& node, const Cut& cut) {
  const Node &image = *node.inputs[0], &filter = *node.inputs[1];
  if (cut.axis == 0) return InputCuts{cut, std::nullopt};
  if (cut.axis == node.rank() - 1)
    return image.dim(-1) == filter.dim(-2) ? std::optional(InputCuts{std::nullopt, cut}) : std::nullopt;
  if (cut.runs > 1) return std::nullopt;
  const auto& [strides, dilations] = std::get<ConvWindow>(node.attributes);
  const int i = cut.axis - 1;
  const int64_t halo = (filter.shape[i].hint() - 1) * dilations[i];
  return InputCuts{Cut{cut.axis, cut.begin * strides[i], (cut.end - 1) * strides[i] + halo + 1}, std::nullopt};
}

// The positions that a chunk of a gather's coordinate can hold, if the compiler knows: those that only count, and the
// tables of a resize.
std::optional<Cut> reach_of(const Node& coordinate, const Cut& cut, int data_axis, int64_t extent) {
  const bool is_view = coordinate.op == Op::view;
  const Node& table = is_view ? *coordinate.inputs[0] : coordinate;
  if (table.op != Op::iota && table.op != Op::constant) return std::nullopt;
  const std::optional<InputCuts> through = is_view ? through_view(coordinate, cut) : InputCuts{cut};
  if (!through || !through->front() || cut.runs > 1) return std::nullopt;
  const Cut& used = *through->front();
  int64_t least = used.begin, most = used.end - 1;
  if (table.op == Op::constant) {
    if (table.data().size() != table.shape[used.axis].hint()) return std::nullopt;
    least = most = table.data().integer(used.begin);
    for (int64_t i = used.begin; i < used.end; ++i) {
      least = std::min(least, table.data().integer(i));
      most = std::max(most, table.data().integer(i));
    }
  }
  return Cut{data_axis, std::clamp<int64_t>(least, 0, extent - 1), std::clamp<int64_t>(most, 0, extent - 1) + 1};
}

InputCuts through_gather(const Node& node, const Cut& cut) {
  const Node& data = *node.inputs[0];
  InputCuts cuts(node.inputs.size(), cut);
  cuts[0].reset();
  for (int axis = 0; axis < data.rank() && !cuts[0]; ++axis)
    cuts[0] = reach_of(*node.inputs[axis + 1], cut, axis, data.shape[axis].hint());
  return cuts;
}

// A coordinate that counts through the whole chunk stays a plain count, which keeps a kernel's lanes together.
Value moved_coordinate(const Node& old, Value chunk, const Cut& cut, const Cut& reach) {
  const bool counts = old.op == Op::view && old.inputs[0]->op == Op::iota && old.view().steps[cut.axis] == 1 &&
                      std::ranges::count(old.view().axes, 0) == 1 && reach.length() == cut.length();
  return counts ? coordinate(chunk.graph(), chunk.shape(), cut.axis) : chunk - static_cast<double>(reach.begin);
}

}  // namespace

Shape Cut::shape_in(const Node& node) const {
  Shape shape = node.shape;
  shape[axis] = runs * length();
  return shape;
}

double Cut::fraction_of(const Node& node) const {
  return static_cast<double>(runs * length()) / static_cast<double>(node.shape[axis].hint());
}

std::optional<InputCuts> cuts_of_inputs(const Node& node, const Cut& cut) {
  const int from_last = node.rank() - 1 - cut.axis;
  switch (node.op) {
    case Op::elementwise:
    case Op::chunk:
    case Op::reduce:
      return InputCuts(node.inputs.size(), cut);
    case Op::scan:
    case Op::sort:
      return from_last > 0 ? std::optional(InputCuts{cut}) : std::nullopt;
    case Op::matmul:
      return InputCuts{from_last != 0 ? std::optional(cut) : std::nullopt,
                       from_last != 1 ? std::optional(cut) : std::nullopt};
    case Op::reshape:
      return through_reshape(node, cut);
    case Op::view:
      return through_view(node, cut);
    case Op::pad:
      return through_pad(node, cut);
    case Op::concat:
      return through_concat(node, cut);
    case Op::conv:
      return through_conv(node, cut);
    case Op::gather:
      return through_gather(node, cut);
    case Op::scatter: {
      // Each chunk sees all the updates, and drops those that fall outside it.
      InputCuts cuts(node.inputs.size());
      cuts[0] = cut;
      return cut.runs == 1 ? std::optional(cuts) : std::nullopt;
    }
    default:
      return std::nullopt;
  }
}

Value take_chunk(Value x, const Cut& cut, const Dim& first) {
  if (cut.runs * cut.length() == x.dim(cut.axis).hint()) return x;
  if (cut.runs == 1) return slice(x, cut.axis, first, cut.length());
  Shape by_run = x.shape();
  by_run[cut.axis] = x.dim(cut.axis) / cut.runs;
  by_run.insert(by_run.begin() + cut.axis, cut.runs);
  return reshape(slice(reshape(x, by_run), cut.axis + 1, first, cut.length()), cut.shape_in(*x.node()));
}

Value compute_chunk(const Node& node, const Cut& cut, const InputCuts& cuts, const std::vector<Value>& inputs) {
  Node result = node;
  result.shape = cut.shape_in(node);
  result.inputs.clear();
  for (const Value& input : inputs) {
    if (input) result.inputs.push_back(input.node());
  }
  const std::optional<Cut>& first = cuts[0];
  if (node.op == Op::chunk) return inputs[0];
  if (node.op == Op::reshape) {
    const int64_t runs = runs_in_all(node, cut), stride = stride_of(node, cut.axis);
    const int64_t skipped = cut.begin * stride - first->begin * stride_of(*node.inputs[0], first->axis);
    if (inputs[0].size() == result.size()) return reshape(inputs[0], result.shape);
    const Value by_run = reshape(inputs[0], {runs, inputs[0].size() / runs});
    return reshape(slice(by_run, 1, skipped, cut.length() * stride), result.shape);
  }
  if (node.op == Op::view && first && cut.runs == 1)
    result.offsets()[first->axis] =
        node.offsets()[first->axis].hint() + cut.begin * node.view().steps[cut.axis] - first->begin;
  if (node.op == Op::pad) {
    if (!inputs[0]) return broadcast(inputs[1], result.shape);
    result.offsets()[cut.axis] = std::max<int64_t>(node.offsets()[cut.axis].hint() - cut.begin, 0);
  }
  Graph& graph = *result.inputs[0]->graph;
  if (node.op == Op::gather && first) {
    const size_t i = first->axis + 1;
    result.inputs[i] = moved_coordinate(*node.inputs[i], inputs[i], cut, *first).node();
  }
  if (node.op == Op::scatter)
    result.inputs[cut.axis + 2] = (inputs[cut.axis + 2] - static_cast<double>(cut.begin)).node();
  return graph.add(std::move(result));
}

}  // namespace weft::passes

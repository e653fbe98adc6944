#include "cli/inspect/verify.h"

#include <algorithm>

#include "base/error.h"
#include "ir/scalar_functions.h"

namespace weft::inspect {
namespace {

using namespace ir;

Extents hints_of(std::span<const Dim> shape) {
  Extents extents;
  for (const Dim& dim : shape) extents.push_back(dim.hint());
  return extents;
}

bool stays_inside(const Node& view) {
  const auto& [axes, steps, offsets] = view.view();
  const Extents source = hints_of(view.inputs[0]->shape);
  if (axes.size() != view.shape.size() || steps.size() != axes.size() || offsets.size() != source.size()) return false;
  Extents low = hints_of(offsets), high = low;
  for (size_t o = 0; o < axes.size(); ++o) {
    if (axes[o] >= 0) (steps[o] < 0 ? low : high).at(axes[o]) += steps[o] * (view.shape[o].hint() - 1);
  }
  for (size_t axis = 0; axis < source.size(); ++axis) {
    if (low[axis] < 0 || high[axis] >= source[axis]) return false;
  }
  return true;
}

// Whether the inputs' shapes lead to the node's.
bool has_right_shape(const Node& node) {
  const Extents shape = hints_of(node.shape);
  Extents first = node.inputs.empty() ? shape : hints_of(node.inputs[0]->shape);
  const auto all_have = [&](size_t from, const Extents& wanted) {
    return std::all_of(node.inputs.begin() + from, node.inputs.end(),
                       [&](const Node* x) { return hints_of(x->shape) == wanted; });
  };
  switch (node.op) {
    case Op::constant:
      return node.data().shape() == shape;
    case Op::elementwise:
    case Op::scan:
    case Op::sort:
    case Op::chunk:
      return all_have(0, shape);
    case Op::reshape:
      return element_count(first) == element_count(shape);
    case Op::view:
      return stays_inside(node);
    case Op::pad:
      for (size_t axis = 0; axis < first.size(); ++axis) first[axis] += node.offsets()[axis].hint();
      return std::ranges::equal(first, shape, std::less_equal()) && node.inputs[1]->rank() == 0;
    case Op::concat:
    case Op::assemble:
      for (const Node* x : std::span(node.inputs).subspan(1)) first.at(node.axis()) += x->dim(node.axis()).hint();
      return first == shape;
    case Op::gather:
      return node.inputs.size() == first.size() + 1 && all_have(1, shape);
    case Op::scatter:
      return first == shape && node.inputs.size() == first.size() + 2 && all_have(1, hints_of(node.inputs[1]->shape));
    case Op::reduce:
      for (const int axis : node.reduced_axes()) first.at(axis) = 1;
      return first == shape;
    case Op::matmul:
      return std::exchange(first.back(), node.inputs[1]->dim(-1).hint()) == depth_of(node).hint() && first == shape;
    case Op::conv:
      return first[0] == shape[0] && first.back() % node.inputs[1]->dim(-2).hint() == 0 &&
             node.inputs[1]->dim(-1).hint() == shape.back();
    default:
      return true;
  }
}

bool has_right_type(const Node& node) {
  const auto has_type = [&](DType type) { return [type](const Node* x) { return x->dtype == type; }; };
  if (node.op == Op::gather || node.op == Op::scatter) {
    const auto coordinates = node.inputs.begin() + (node.op == Op::gather ? 1 : 2);
    return std::all_of(node.inputs.begin(), coordinates, has_type(node.dtype)) &&
           std::all_of(coordinates, node.inputs.end(), has_type(DType::i32));
  }
  if (node.op == Op::sort || node.op == Op::suppress) return node.dtype == DType::i32;
  if (is_linear_recurrence(node)) return std::ranges::all_of(node.inputs, has_type(DType::f32));
  if (node.op != Op::elementwise) return std::ranges::all_of(node.inputs, has_type(node.dtype));
  if (node.fn() <= Fn::bitcast) return node.inputs.size() == 1;
  const DType type = node.inputs.back()->dtype;
  return std::all_of(node.inputs.begin() + (node.fn() == Fn::select ? 1 : 0), node.inputs.end(), has_type(type)) &&
         node.dtype == (scalar_function(node.fn()).gives_bool ? DType::boolean : type);
}

const char* fault_in(const Node& node) {
  const int count = traits(node.op).input_count;
  if (count >= 0 ? std::ssize(node.inputs) != count : node.inputs.empty()) return "the wrong number of inputs";
  for (const Node* input : node.inputs) {
    if (input->graph != node.graph || input->id >= node.id) return "an input that does not come before it";
    if ((input->op == Op::chunk) != (node.op == Op::assemble)) return "a chunk outside an assembly, or the reverse";
  }
  if (node.size().hint() != 0 && !has_right_shape(node)) return "a shape that does not follow from its inputs";
  return has_right_type(node) ? nullptr : "a type that does not follow from its inputs";
}

}  // namespace

void verify(std::string_view pass, const Nodes& roots) {
  for (const Node* node : reachable(roots)) {
    if (const char* fault = fault_in(*node))
      fail(ErrorKind::internal, "internal error: after {}, %{} has {}:\n{}", pass, node->id, fault, to_string({node}));
  }
}

}  // namespace weft::inspect

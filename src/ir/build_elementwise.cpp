// Builders of leaves and of elementwise nodes.
#include "base/error.h"
#include "ir/build.h"
#include "ir/scalar_functions.h"

namespace weft::ir {
namespace {

Value elementwise(Fn fn, DType type, const std::vector<Value>& operands) {
  Node node{.op = Op::elementwise, .dtype = type, .attributes = fn};
  for (const Value& operand : operands) node.shape = broadcast_shapes(node.shape, operand.shape());
  for (const Value& operand : operands) node.inputs.push_back(broadcast(operand, node.shape).node());
  return operands[0].graph().add(std::move(node));
}

Value apply_checked(Fn fn, const std::vector<Value>& operands) {
  const ScalarFunction& function = scalar_function(fn);
  const DType type = operands[0].dtype();
  const bool defined = is_float(type) ? function.real != nullptr : function.integer != nullptr;
  if (!defined || category(type) == Category::encoded)
    invalid("{} is not defined for {}; cast it first", function.name, name(type));
  return elementwise(fn, function.gives_bool ? DType::boolean : type, operands);
}

// Gives a number the type of the other operand.
std::vector<Value> of_one_type(Graph& graph, const Operand& a, const Operand& b) {
  const DType type = a.value ? a.value.dtype() : b.value ? b.value.dtype() : DType::f32;
  if (b.value && b.value.dtype() != type) {
    invalid("the operands are {} and {}, but need one type; cast one of them", name(type), name(b.value.dtype()));
  }
  return {a.value ? a.value : scalar(graph, type, a.number), b.value ? b.value : scalar(graph, type, b.number)};
}

}  // namespace

int Value::axis(int64_t axis) const {
  if (axis < -rank() || axis >= rank()) invalid("{} has no axis {}", describe(dtype(), shape()), axis);
  return static_cast<int>(axis < 0 ? axis + rank() : axis);
}

Value input(Graph& graph, uint32_t slot, DType type, Shape shape) {
  return graph.add({.op = Op::input, .dtype = type, .shape = std::move(shape), .attributes = LeafId{slot}});
}

Value weight(Graph& graph, uint32_t slot, DType type, const Extents& shape) {
  return graph.add(
      {.op = Op::weight, .dtype = type, .shape = Shape(shape.begin(), shape.end()), .attributes = LeafId{slot}});
}

Value constant(Graph& graph, HostTensor data) {
  Node node{.op = Op::constant, .dtype = data.dtype(), .shape = Shape(data.shape().begin(), data.shape().end())};
  node.attributes = Constant{std::move(data)};
  return graph.add(std::move(node));
}

Value scalar(Graph& graph, DType type, double value) {
  return constant(graph, HostTensor::from_reals(type, {}, {value}));
}

Value sizes(Graph& graph, std::vector<Dim> elements, const Extents& shape, DType type) {
  expect(element_count(shape) == std::ssize(elements), "a size for each element");
  if (type != DType::i64 && type != DType::i32 && type != DType::boolean)
    return cast(sizes(graph, std::move(elements), shape), type);
  return graph.add({Op::sizes, type, Shape(shape.begin(), shape.end()), {}, SizeList{std::move(elements)}});
}

Value size_scalar(Graph& graph, DType type, const Dim& value) { return sizes(graph, {value}, {}, type); }

Value iota(Graph& graph, const Dim& count) {
  return graph.add({.op = Op::iota, .dtype = DType::i32, .shape = {count}});
}

Value coordinate(Graph& graph, const Shape& shape, int axis) {
  if (axis < 0) axis += static_cast<int>(shape.size());
  Shape along(shape.size(), 1);
  along.at(axis) = shape[axis];
  return broadcast(reshape(iota(graph, shape[axis]), along), shape);
}

Value apply(Fn fn, Value x) { return apply_checked(fn, {x}); }

Value apply(Fn fn, Operand a, Operand b) {
  return apply_checked(fn, of_one_type((a.value ? a.value : b.value).graph(), a, b));
}

Value cast(Value x, DType type) {
  if (x.dtype() != type && (category(x.dtype()) == Category::encoded || category(type) == Category::encoded)) {
    invalid("only Cast and the quantization operators convert {} to {}", name(x.dtype()), name(type));
  }
  return elementwise(Fn::cast, type, {x});
}

Value strict_cast(Value x, DType type) {
  const bool may_round = is_16_bit_float(x.dtype()) || (is_16_bit_float(type) && bit_width(x.dtype()) > 8);
  if (x.dtype() == type || !is_float(type) || !may_round) return cast(x, type);
  return elementwise(Fn::strict_cast, type, {is_float(x.dtype()) ? x : cast(x, DType::f32)});
}

Value bitcast(Value x, DType type) {
  if (bit_width(x.dtype()) != bit_width(type)) invalid("{} and {} differ in width", name(x.dtype()), name(type));
  return elementwise(Fn::bitcast, type, {x});
}

Value select(Value condition, Operand if_true, Operand if_false) {
  if (condition.dtype() != DType::boolean) invalid("the condition is {}, not bool", name(condition.dtype()));
  const std::vector<Value> choices = of_one_type(condition.graph(), if_true, if_false);
  return elementwise(Fn::select, choices[0].dtype(), {condition, choices[0], choices[1]});
}

Value piecewise(Value x, double threshold, Operand below, Operand above) {
  return select(is_float(x.dtype()) ? apply(Fn::below, x, threshold) : x < threshold, below, above);
}

}  // namespace weft::ir

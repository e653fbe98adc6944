#pragma once

#include "ir/algebra/symbols.h"
#include "ir/graph.h"

// Formulas over the primitives. Builders check types and shapes, broadcast as NumPy does, accept negative axes, and
// fold constants and shape arithmetic. Views and elementwise steps cost nothing at run time: they fuse.
namespace weft::ir {

class Value {
 public:
  Value() = default;
  Value(const Node* node) : node_(node) {}  // NOLINT: implicit

  const Node* node() const { return node_; }
  Graph& graph() const { return *node_->graph; }
  DType dtype() const { return node_->dtype; }
  const Shape& shape() const { return node_->shape; }
  int rank() const { return node_->rank(); }
  Dim size() const { return node_->size(); }
  const Dim& dim(int64_t axis) const { return node_->shape[this->axis(axis)]; }
  // Checks an axis, and counts a negative one from the end.
  int axis(int64_t axis) const;
  explicit operator bool() const { return node_ != nullptr; }

 private:
  const Node* node_ = nullptr;
};

// Leaves.
Value input(Graph& graph, uint32_t slot, DType type, Shape shape);
Value weight(Graph& graph, uint32_t slot, DType type, const Extents& shape);
Value constant(Graph& graph, HostTensor data);
Value scalar(Graph& graph, DType type, double value);
// An integer tensor with symbolic elements, such as a shape.
Value sizes(Graph& graph, std::vector<Dim> elements, const Extents& shape, DType type = DType::i64);
// A scalar. Large int64 constants are exact this way.
Value size_scalar(Graph& graph, DType type, const Dim& value);
// 0, 1, ... in int32.
Value iota(Graph& graph, const Dim& count);
// Each element's own position along `axis`.
Value coordinate(Graph& graph, const Shape& shape, int axis);
// The elements of a constant or `sizes` integer tensor, if it is one.
std::optional<std::vector<Dim>> known_elements(Value x);
// The value of every element, if `x` is views of a constant whose elements are all alike.
std::optional<HostTensor> uniform_value(Value x);

// Elementwise. Operands must have one type; a number takes the type of the other operand.
struct Operand {
  Operand(Value value) : value(value) {}      // NOLINT: implicit
  Operand(double number) : number(number) {}  // NOLINT: implicit
  Value value;
  double number = 0;
};

Value apply(Fn fn, Value x);
Value apply(Fn fn, Operand a, Operand b);
// Floats truncate to integers, and integers wrap. A cast to a 16-bit float rounds only where that can be observed: see
// passes/fuse/precision.h.
Value cast(Value x, DType type);
// A cast that the model asks for. It sees `x` rounded to its type, and always rounds the result.
Value strict_cast(Value x, DType type);
// Between types of one width.
Value bitcast(Value x, DType type);
Value select(Value condition, Operand if_true, Operand if_false);
// select(x < threshold, ...) for a function that is continuous there, so that x need not be rounded first.
Value piecewise(Value x, double threshold, Operand below, Operand above);

inline Value operator-(Value x) { return apply(Fn::neg, x); }
inline Value operator+(Operand a, Operand b) { return apply(Fn::add, a, b); }
inline Value operator-(Operand a, Operand b) { return apply(Fn::sub, a, b); }
inline Value operator*(Operand a, Operand b) { return apply(Fn::mul, a, b); }
// Integers round towards zero, and give 0 for a divisor of 0.
inline Value operator/(Operand a, Operand b) { return apply(Fn::div, a, b); }
// Has the sign of the dividend.
inline Value operator%(Operand a, Operand b) { return apply(Fn::rem, a, b); }
// Logical on bool, bitwise on integers.
inline Value operator~(Value x) { return apply(Fn::bit_not, x); }
inline Value operator&(Operand a, Operand b) { return apply(Fn::bit_and, a, b); }
inline Value operator|(Operand a, Operand b) { return apply(Fn::bit_or, a, b); }
inline Value operator^(Operand a, Operand b) { return apply(Fn::bit_xor, a, b); }
inline Value operator<<(Operand a, Operand b) { return apply(Fn::shift_left, a, b); }
inline Value operator>>(Operand a, Operand b) { return apply(Fn::shift_right, a, b); }
inline Value operator<(Operand a, Operand b) { return apply(Fn::less, a, b); }
inline Value operator>(Operand a, Operand b) { return apply(Fn::less, b, a); }
inline Value operator<=(Operand a, Operand b) { return apply(Fn::less_equal, a, b); }
inline Value operator>=(Operand a, Operand b) { return apply(Fn::less_equal, b, a); }
inline Value equal(Operand a, Operand b) { return apply(Fn::equal, a, b); }
// Both propagate NaN.
inline Value min(Operand a, Operand b) { return apply(Fn::min, a, b); }
inline Value max(Operand a, Operand b) { return apply(Fn::max, a, b); }
inline Value clamp(Value x, Operand low, Operand high) { return min(max(x, low), high); }
// Floats or integers.
inline Value pow(Operand a, Operand b) { return apply(Fn::pow, a, b); }
// Correctly rounded on any GPU, subnormals aside; `/` may be 2.5 ULP off, which matters before rounding.
inline Value precise_div(Operand a, Operand b) { return apply(Fn::precise_div, a, b); }
inline Value abs(Value x) { return apply(Fn::abs, x); }
inline Value exp(Value x) { return apply(Fn::exp, x); }
inline Value log(Value x) { return apply(Fn::log, x); }
inline Value sqrt(Value x) { return apply(Fn::sqrt, x); }
inline Value sin(Value x) { return apply(Fn::sin, x); }
inline Value cos(Value x) { return apply(Fn::cos, x); }
inline Value atan(Value x) { return apply(Fn::atan, x); }
inline Value tanh(Value x) { return apply(Fn::tanh, x); }
inline Value erf(Value x) { return apply(Fn::erf, x); }
inline Value floor(Value x) { return apply(Fn::floor, x); }
inline Value ceil(Value x) { return apply(Fn::ceil, x); }
// Halves go to the even neighbour.
inline Value round(Value x) { return apply(Fn::round, x); }
inline Value is_nan(Value x) { return apply(Fn::is_nan, x); }

// Views.
// `count` axes in a row, from `first`.
Axes consecutive_axes(int count, int first = 0);
Value view(Value x, Shape shape, View map);
Shape broadcast_shapes(const Shape& a, const Shape& b);
Value broadcast(Value x, const Shape& shape);
Value reshape(Value x, Shape shape);
Value unsqueeze(Value x, int64_t axis);
Value squeeze(Value x, int64_t axis);
// Output axis i is input axis order[i].
Value permute(Value x, const Axes& order);
Value move_axis(Value x, int64_t from, int64_t to);
// Swaps the last two axes.
Value transpose(Value x);
// `count` elements from `start`, which the caller keeps in range. The step may be negative.
Value slice(Value x, int64_t axis, const Dim& start, const Dim& count, int64_t step = 1);
// Turns `axis` into `count` positions `stride` apart, and appends an axis of `size` elements `dilation` apart.
Value windows(Value x, int64_t axis, const Dim& count, int64_t stride, const Dim& size, int64_t dilation = 1);
// A negative amount crops.
Value pad(Value x, const Shape& before, const Shape& after, Operand fill);
Value concat(const std::vector<Value>& parts, int64_t axis);

// result[i] = data[coordinates[0][i], coordinates[1][i], ...], with one integer tensor for each axis of data; they
// broadcast together. Coordinates are clamped into range. Pass `coordinate(...)` for an axis that is only carried
// along.
Value gather(Value data, const std::vector<Value>& coordinates);
// A copy of data in which each update is combined into data[coordinates...]. Updates out of range are dropped.
Value scatter(Value data, const std::vector<Value>& coordinates, Value updates, Reduction how);

// The axes remain, with size 1. 16-bit floats accumulate in f32.
Value reduce(Value x, const Axes& axes, Reduction how);
inline Value reduce_sum(Value x, const Axes& axes) { return reduce(x, axes, Reduction::sum); }
inline Value reduce_max(Value x, const Axes& axes) { return reduce(x, axes, Reduction::max); }
inline Value reduce_min(Value x, const Axes& axes) { return reduce(x, axes, Reduction::min); }
Value reduce_mean(Value x, const Axes& axes);
// The least and the greatest element of a float32 tensor, as scalars. They usually cost no dispatch.
std::pair<Value, Value> extremes(Value x);
// Inclusive running totals.
Value scan(Value x, int64_t axis, Reduction how);
// The int32 positions that put x in ascending order. Ties keep their order and NaN comes last.
Value argsort(Value x, int64_t axis);

// Operands of rank 2 or more and of one type; batch axes broadcast. 16-bit floats accumulate in f32.
Value matmul(Value a, Value b, Accuracy accuracy = Accuracy::full);

struct Convolution {
  std::vector<int64_t> strides, dilations;
  Shape pad_before, pad_after;
};
// x is [N, C, spatial...] and w is [M, C / groups, kernel...].
Value conv(Value x, Value w, const Convolution& parameters);

}  // namespace weft::ir

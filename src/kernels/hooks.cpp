#include "kernels/hooks.h"

#include <algorithm>

#include "base/text.h"
#include "kernels/scalar_code.h"

namespace weft::kernels {
namespace {

const Values kGiven = {"given.x", "given.y", "given.z", "given.w"};

// What a hook's arguments point at.
struct Place {
  Lanes lanes;
  Values in_range;
};

// An index without its column.
Index row_start(const Matrices& matrices, const Expr& row) {
  Index start = unflatten(Expr::variable("batch", product(matrices.batch)), matrices.batch);
  for (const Expr& coordinate : unflatten(row, matrices.rows)) start.push_back(coordinate);
  return start;
}

Place place_of_arguments(Body& body, const Matrices& matrices) {
  const Index start = row_start(matrices, Expr::variable("row", product(matrices.rows)));
  const Quad columns = body.quad(Expr::variable("quad", ceil_div(matrices.columns, 4)), matrices.columns);
  Place place{Lanes(4, start), columns.in_range};
  for (size_t lane = 0; lane < 4; ++lane) {
    Index& index = place.lanes[lane];
    index.insert(matrices.is_transposed ? index.end() - 1 : index.end(), columns.positions[lane]);
  }
  return place;
}

std::string vector_type(const Node* node) { return format("vec4<{}>", register_type(node->dtype)); }

}  // namespace

Matrices Matrices::of(const Node& node, int row_axes) {
  const auto first_row_axis = node.shape.end() - 1 - row_axes;
  return {Shape(node.shape.begin(), first_row_axis), Shape(first_row_axis, node.shape.end() - 1), node.shape.back()};
}

Matrices Matrices::of_right_operand(const Node& node, int row_axes) {
  Matrices right = of(node, row_axes);
  std::fill(right.rows.begin(), right.rows.end() - 1, 1);
  return right;
}

Matrices Matrices::transposed() const {
  Matrices swapped = *this;
  std::swap(swapped.rows.back(), swapped.columns);
  swapped.is_transposed = !is_transposed;
  return swapped;
}

DType sum_type(DType type) { return is_float(type) ? DType::f32 : is_signed(type) ? DType::i32 : DType::u32; }

bool is_half(const Node* x) {
  while (x->dtype != DType::f16 && (is_view(*x) || passes::is_float_cast(x))) x = x->inputs[0];
  return x->dtype == DType::f16;
}

void define_load(Shader& shader, const std::string& name, const Node* node, const Matrices& matrices) {
  Body body(shader);
  const Place place = place_of_arguments(body, matrices);
  Values values = Formula(body).values(node, place.lanes);
  for (size_t lane = 0; lane < 4; ++lane) {
    if (place.in_range[lane] != "true")
      values[lane] = format("select({}(), {}, ({}))", register_type(node->dtype), values[lane], place.in_range[lane]);
  }
  body.line(format("return vec4({});", join(values, ", ")));
  body.define(format("{}(batch: u32, row: u32, quad: u32) -> {}", name, vector_type(node)));
}

void define_transform(Shader& shader, const std::string& name, const Node* node, const Node* source) {
  Body body(shader);
  Place place = place_of_arguments(body, Matrices::of(*source));
  for (Index& index : place.lanes) index = reshape_index(index, source->shape, node->shape);
  Formula formula(body);
  formula.provide(source, kGiven);
  body.line(format("return vec4({});", join(formula.values(node, place.lanes), ", ")));
  body.define(
      format("{}(batch: u32, row: u32, quad: u32, given: {}) -> {}", name, vector_type(source), vector_type(node)));
}

void provide_sums(Formula& formula, Body& body, const Node* product, const std::string& sums) {
  // Sums of narrow integers have not wrapped yet.
  Values values;
  for (const char lane : std::string_view("xyzw")) {
    const std::string sum = format("{}.{}", sums, lane);
    values.push_back(body.let(call(Fn::cast, sum_type(product->dtype), product->dtype, std::span(&sum, 1))));
  }
  formula.provide(product, values);
}

void define_store(Shader& shader, const Matrices& matrices) {
  const Node* anchor = shader.job().group.anchor;
  Body body(shader);
  const Place place = place_of_arguments(body, matrices);
  Formula formula(body);
  provide_sums(formula, body, anchor, "given");
  formula.store_root(place.lanes, place.in_range);
  body.define(format("store(batch: u32, row: u32, quad: u32, given: {})", vector_type(anchor)));
}

}  // namespace weft::kernels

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

Lanes lanes_of_row(const Matrices& matrices, const std::vector<Expr>& columns) {
  Lanes lanes(columns.size(), row_start(matrices, Expr::variable("row", product(matrices.rows))));
  for (size_t lane = 0; lane < lanes.size(); ++lane)
    lanes[lane].insert(matrices.is_transposed ? lanes[lane].end() - 1 : lanes[lane].end(), columns[lane]);
  return lanes;
}

Place place_of_arguments(Body& body, const Matrices& matrices) {
  const Quad columns = body.quad(Expr::variable("quad", ceil_div(matrices.columns, 4)), matrices.columns);
  return {lanes_of_row(matrices, columns.positions), columns.in_range};
}

std::string vector_type(const Node* node) { return format("vec4<{}>", register_type(node->dtype)); }

// A hook that is yet to be named.
struct Load {
  Body body;
  std::string parameters, type, value;
};

std::string quad_of(Body& body, const Node* node, const Matrices& matrices, const Expr& quad) {
  const Quad columns = body.quad(quad, matrices.columns);
  Values values = Formula(body).values(node, lanes_of_row(matrices, columns.positions));
  for (size_t lane = 0; lane < 4; ++lane) {
    if (columns.in_range[lane] != "true")
      values[lane] = format("select({}(), {}, ({}))", register_type(node->dtype), values[lane], columns.in_range[lane]);
  }
  return format("vec4({})", join(values, ", "));
}

Load load_quad(Shader& shader, const Node* node, const Matrices& matrices) {
  Load load{Body(shader), "batch: u32, row: u32, quad: u32", vector_type(node), {}};
  load.value = quad_of(load.body, node, matrices, Expr::variable("quad", ceil_div(matrices.columns, 4)));
  return load;
}

Load load_octet(Shader& shader, const Node* node, const Matrices& matrices) {
  Load load{Body(shader), "batch: u32, row: u32, octet: u32", "vec4u", {}};
  if (matrices.columns % 8 != 0) {
    const Dim quads = ceil_div(matrices.columns, 4);
    const std::string low = quad_of(load.body, node, matrices, load.body.clamped("octet * 2u", quads));
    const std::string high = quad_of(load.body, node, matrices, load.body.clamped("octet * 2u + 1u", quads));
    load.value = format("as_halves({}, select(vec4f(), {}, octet * 2u + 1u < {}))", low, high, shader.size(quads));
    return load;
  }
  std::vector<Expr> columns;
  for (int lane = 0; lane < 8; ++lane) columns.push_back(Expr::variable("octet", matrices.columns / 8) * 8 + lane);
  const Lanes lanes = lanes_of_row(matrices, columns);
  if (Load moving = load; const std::optional<Values> words = Formula(moving.body).half_words(node, lanes)) {
    moving.value = format("vec4u({})", join(*words, ", "));
    return moving;
  }
  const Values values = Formula(load.body).values(node, lanes);
  load.value = format("as_halves(vec4({}), vec4({}))", join(std::span(values).first(4), ", "),
                      join(std::span(values).last(4), ", "));
  return load;
}

size_t define(const std::string& name, Load load) {
  load.body.line(format("return {};", load.value));
  load.body.define(format("{}({}) -> {}", name, load.parameters, load.type));
  return load.body.count_reads();
}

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

bool is_half(const Node* x, const Target& target) {
  if (target.f16_products && x->dtype == DType::f32) return true;
  while (x->dtype != DType::f16 && (is_view(*x) || passes::is_float_cast(x))) x = x->inputs[0];
  return x->dtype == DType::f16;
}

size_t define_load(Shader& shader, const std::string& name, const Node* node, const Matrices& matrices) {
  return define(name, load_quad(shader, node, matrices));
}

size_t define_half_load(Shader& shader, const std::string& name, const Node* node, const Matrices& matrices) {
  return define(name, load_octet(shader, node, matrices));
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

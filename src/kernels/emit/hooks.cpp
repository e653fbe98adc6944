#include "kernels/emit/hooks.h"

#include "kernels/emit/memory.h"

namespace weft::kernels {
namespace {

Lanes lanes_of_row(const Matrices& matrices, const std::vector<Expr>& columns) {
  const Expr batch = Expr::variable("batch", matrices.batch), row = Expr::variable("row", matrices.rows);
  Lanes lanes;
  for (const Expr& column : columns) lanes.push_back(matrices.index(batch, row, column));
  return lanes;
}

Expr quad_argument(const Matrices& matrices) { return Expr::variable("quad", ceil_div(matrices.columns, 4)); }

Value load_quad(Body& body, const Matrices& matrices, const Expr& quad, kir::Type type) {
  const kir::Quad columns = body.quad(quad, matrices.columns);
  Values values = Formula(body).values(matrices.node, lanes_of_row(matrices, columns.positions));
  for (size_t lane = 0; lane < 4; ++lane)
    values[lane] = select(columns.in_range[lane], convert(values[lane], type), construct(type));
  return vector_of(values);
}

Value as_halves(const Value& low, const Value& high) { return call("as_halves", kir::kU32.vector(4), {low, high}); }

// A hook that is also given four values.
Body body_given(Shader& shader, std::string name, const Value& given) {
  Values arguments = hook_arguments("quad");
  arguments.push_back(given);
  return Body(shader, std::move(name), arguments);
}

}  // namespace

Matrices Matrices::of(const Node* node, int row_axes) {
  const auto outer = std::span(node->shape).first(node->rank() - 1);
  const auto batch_axes = outer.first(outer.size() - row_axes), rows = outer.last(row_axes);
  return {node, product(batch_axes), product(rows), node->dim(-1),
          [=](const Expr& batch, const Expr& row, const Expr& column) {
            Index index = unflatten(batch, batch_axes);
            std::ranges::move(unflatten(row, rows), std::back_inserter(index));
            index.push_back(column);
            return index;
          }};
}

Matrices Matrices::transposed() const {
  return {node, batch, columns, rows, [index = index](const Expr& batch, const Expr& row, const Expr& column) {
            return index(batch, column, row);
          }};
}

Values hook_arguments(const char* column) { return {kir::named("batch"), kir::named("row"), kir::named(column)}; }

Lanes lanes_of_octet(const Matrices& matrices) {
  std::vector<Expr> columns;
  for (int lane = 0; lane < 8; ++lane) columns.push_back(Expr::variable("octet", matrices.columns / 8) * 8 + lane);
  return lanes_of_row(matrices, columns);
}

void define_load(Shader& shader, std::string name, const Matrices& matrices, kir::Type type) {
  Body body(shader, std::move(name), hook_arguments("quad"));
  body.finish(load_quad(body, matrices, quad_argument(matrices), type));
}

void define_half_load(Shader& shader, std::string name, const Matrices& matrices) {
  Body body(shader, std::move(name), hook_arguments("octet"));
  if (matrices.columns % 8 != 0) {
    const Dim quads = ceil_div(matrices.columns, 4);
    const Value first = kir::named("octet") * 2;
    const Value low = load_quad(body, matrices, body.clamped(first, quads), kir::kF32);
    const Value high = load_quad(body, matrices, body.clamped(first + 1, quads), kir::kF32);
    return body.finish(as_halves(low, select(first + 1 < body.index(quads), high, construct(high.type()))));
  }
  const Lanes lanes = lanes_of_octet(matrices);
  if (Body moving = body; const std::optional<Values> words = Formula(moving).half_words(matrices.node, lanes))
    return moving.finish(vector_of(*words));
  Values values = Formula(body).values(matrices.node, lanes);
  for (Value& value : values) value = convert(value, kir::kF32);
  const auto middle = values.begin() + 4;
  body.finish(as_halves(kir::vector_of({values.begin(), middle}), kir::vector_of({middle, values.end()})));
}

void define_transform(Shader& shader, std::string name, const Node* node, const Node* source) {
  const Value given = kir::named("given", kir::register_type(source->dtype).vector(4));
  Body body = body_given(shader, std::move(name), given);
  const Matrices matrices = Matrices::of(source);
  Lanes lanes = lanes_of_row(matrices, body.quad(quad_argument(matrices), matrices.columns).positions);
  for (Index& index : lanes) index = reshape_index(index, source->shape, node->shape);
  Formula formula(body);
  formula.provide(source, given.lanes());
  body.finish(vector_of(formula.values(node, lanes)));
}

void define_store(Shader& shader, const Matrices& result) {
  const Value given = kir::named("given", kir::register_type(sum_type(result.node, shader.job().program)).vector(4));
  Body body = body_given(shader, "store", given);
  const kir::Quad columns = body.quad(quad_argument(result), result.columns);
  Formula formula(body);
  provide_sums(formula, body, result.node, given);
  formula.store_root(lanes_of_row(result, columns.positions), columns.in_range);
  body.finish();
}

void define_plain_store(Shader& shader, std::string name, const Node* node) {
  const Value given = kir::named("given", kir::kF32.vector(4));
  Body body = body_given(shader, std::move(name), given);
  if (node != nullptr) {
    const Program& program = shader.job().program;
    const Matrices matrices = Matrices::of(node);
    const kir::Quad columns = body.quad(quad_argument(matrices), matrices.columns);
    std::vector<Expr> addresses;
    for (const Index& index : lanes_of_row(matrices, columns.positions))
      addresses.push_back(program.storage_of(node).address(index));
    store(body, program.stored.at(node), addresses, given.lanes(), columns.in_range);
    shader.note_origin(*node);
  }
  body.finish();
}

DType sum_type(const Node* product, const Program& program) {
  if (is_float(product->dtype) || program.precision.float_products.contains(product)) return DType::f32;
  return is_signed(product->dtype) ? DType::i32 : DType::u32;
}

void provide_sums(Formula& formula, Body& body, const Node* product, const Value& sums) {
  // Sums of narrow integers have not wrapped yet.
  Values values = sums.lanes();
  for (Value& sum : values)
    sum = body.let(kir::compute(Fn::cast, sum_type(product, body.job().program), product->dtype, {sum}));
  formula.provide(product, values);
}

bool is_half(const Node* x, const Target& target) {
  if (target.f16_products && x->dtype == DType::f32) return true;
  while (x->dtype != DType::f16 && (is_view(*x) || x->op == Op::gather || passes::is_float_cast(x))) x = x->inputs[0];
  return x->dtype == DType::f16;
}

const SubgroupMatrix* matrix_of(DType operands, const Target& target) {
  constexpr auto is_usable = [](uint32_t side) { return side == 8 || side == 16; };
  const auto found = std::ranges::find_if(target.subgroup_matrices, [&](const SubgroupMatrix& m) {
    return m.component == operands && m.result == DType::f32 && is_usable(m.m) && is_usable(m.n) && is_usable(m.k);
  });
  return found != target.subgroup_matrices.end() && (operands == DType::f16 ? target.shader_f16 : !found->is_typed)
             ? &*found
             : nullptr;
}

void use_subgroup_matrices(Shader& shader, const SubgroupMatrix& matrix) {
  shader.module().matrix = matrix;
  shader.include(matrix.is_typed ? "matrices_naga" : "matrices_tint");
  shader.module().aliases["Operand"] = matrix.component == DType::f16 ? kir::kF16 : kir::kF32;
  shader.define("M", matrix.m);
  shader.define("N", matrix.n);
  shader.define("K", matrix.k);
}

}  // namespace weft::kernels

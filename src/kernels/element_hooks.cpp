#include "kernels/element_hooks.h"

#include "base/text.h"
#include "kernels/memory.h"
#include "kernels/scalar_code.h"

namespace weft::kernels {

Index index_of_arguments(const Shape& shape, const Runs& runs) {
  Index index;
  for (size_t i = 0; i < runs.size(); ++i) {
    const auto axes = std::span(shape).subspan(index.size(), runs[i]);
    const Index part = unflatten(Expr::variable(format("at{}", i), product(axes)), axes);
    index.insert(index.end(), part.begin(), part.end());
  }
  return index;
}

std::string declare_arguments(const Runs& runs) {
  int position = 0;
  return join(runs, ", ", [&](int) { return format("at{}: u32", position++); });
}

void define_element(Shader& shader, const std::string& name, const Node* node, const Runs& runs) {
  Body body(shader);
  body.line(format("return {};", Formula(body).values(node, {index_of_arguments(node->shape, runs)}).front()));
  body.define(format("{}({}) -> {}", name, declare_arguments(runs), register_type(node->dtype)));
}

void define_element_store(Shader& shader, const Runs& runs) {
  const Job& job = shader.job();
  const Storage result = job.program.tensors[job.result];
  Body body(shader);
  store(body, job.result, {result.address(index_of_arguments(result.shape, runs))}, {"value"});
  body.define(format("store({}, value: {})", declare_arguments(runs), register_type(result.dtype)));
  shader.note_origin(*job.group.root);
}

void define_stored_element(Shader& shader, const std::string& name, const Runs& runs) {
  const Job& job = shader.job();
  const Storage result = job.program.tensors[job.result];
  Body body(shader);
  const Expr address = result.address(index_of_arguments(result.shape, runs));
  body.line(format("return {};", load(body, job.result, {address}).front()));
  body.define(format("{}({}) -> {}", name, declare_arguments(runs), register_type(result.dtype)));
}

void define_combine(Shader& shader, Reduction how, DType type) {
  shader.add_code(format("fn combine(a: {0}, b: {0}) -> {0} {{ return {1}; }}\n", register_type(type),
                         combine(how, type, "a", "b")));
}

}  // namespace weft::kernels

#include "kernels/emit/element_hooks.h"

#include "base/text.h"
#include "kernels/emit/memory.h"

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

Values arguments_for(const Runs& runs) {
  Values arguments;
  while (arguments.size() < runs.size()) arguments.push_back(kir::named(format("at{}", arguments.size())));
  return arguments;
}

void define_element(Shader& shader, const std::string& name, const Node* node, const Runs& runs) {
  Body body(shader, name, arguments_for(runs));
  body.finish(Formula(body).values(node, {index_of_arguments(node->shape, runs)}).front());
}

void define_element_store(Shader& shader, const Runs& runs) {
  const Job& job = shader.job();
  const Storage result = job.program.tensors[job.result];
  Values arguments = arguments_for(runs);
  arguments.push_back(kir::named("value", kir::register_type(result.dtype)));
  Body body(shader, "store", arguments);
  store(body, job.result, {result.address(index_of_arguments(result.shape, runs))}, {arguments.back()});
  body.finish();
  shader.note_origin(*job.group.root);
}

void define_stored_element(Shader& shader, const std::string& name, const Runs& runs) {
  const Job& job = shader.job();
  const Storage result = job.program.tensors[job.result];
  Body body(shader, name, arguments_for(runs));
  body.finish(load(body, job.result, {result.address(index_of_arguments(result.shape, runs))}).front());
}

}  // namespace weft::kernels

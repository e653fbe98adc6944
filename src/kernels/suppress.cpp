#include "base/text.h"
#include "kernels/element_hooks.h"
#include "kernels/memory.h"

namespace weft::kernels {

void add_suppress(const Job& job) {
  constexpr uint32_t kThreads = 64;
  const Node& node = *job.group.root;
  Shader shader(job);
  shader.include("suppress");
  shader.define("THREADS", kThreads);
  shader.define_size("list_length", node.inputs[0]->shape[1]);
  shader.define_size("limit", node.shape[1]);
  define_element(shader, "corner", node.inputs[0], {1, 1, 1});
  define_element(shader, "box_count", node.inputs[1], {1});
  define_element(shader, "threshold", node.inputs[2], {});
  define_element_store(shader, {1, 1});

  Body kept(shader);
  const Expr address = job.program.tensors[job.result].address(index_of_arguments(node.shape, {1, 1}));
  kept.line(format("return {};", load(kept, job.result, {address}).front()));
  kept.define(format("kept({}) -> i32", declare_arguments({1, 1})));
  shader.finish("suppress", kThreads, node.shape[0]);
}

}  // namespace weft::kernels

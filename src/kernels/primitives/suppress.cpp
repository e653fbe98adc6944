#include "kernels/emit/element_hooks.h"

namespace weft::kernels {
namespace {

void emit_suppress(const Job& job, const Schedule& schedule) {
  constexpr int64_t kThreads = 64;
  const Node& node = *job.group.root;
  Shader shader(job, schedule);
  shader.include("suppress");
  shader.define("THREADS", kThreads);
  shader.define_size("list_length", node.inputs[0]->shape[1]);
  shader.define_size("limit", node.shape[1]);
  define_element(shader, "corner", node.inputs[0], {1, 1, 1});
  define_element(shader, "box_count", node.inputs[1], {1});
  define_element(shader, "threshold", node.inputs[2], {});
  define_element_store(shader, {1, 1});
  define_stored_element(shader, "kept", {1, 1});
  shader.finish(kThreads, node.shape[0]);
}

}  // namespace

extern const Tier suppress_tier = {
    "suppress", [](const Job& job) { return one_if(job.group.root->op == Op::suppress); }, emit_suppress};

}  // namespace weft::kernels

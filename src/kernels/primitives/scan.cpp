#include "ir/scalar_functions.h"
#include "kernels/emit/element_hooks.h"

namespace weft::kernels {
namespace {

void emit_scan(const Job& job, const Schedule& schedule) {
  constexpr int64_t kThreads = 256, kEach = 4;
  const Node& node = *job.group.root;
  const Dim &length = node.shape.back(), rows = product(std::span(node.shape).first(node.rank() - 1));
  const int64_t team =
      length.is_constant() ? power_of_two_within(divide_up(length.constant(), kEach), 1, kThreads) : kThreads;

  Shader shader(job, schedule);
  shader.include("scan");
  shader.define("THREADS", kThreads);
  shader.define("TEAM", team);
  shader.define("EACH", kEach);
  shader.define_size("row_count", rows);
  shader.define_size("row_length", length);
  shader.module().aliases["Element"] = kir::register_type(node.dtype);
  Body(shader, "neutral", {}).finish(kir::literal(neutral_element(node.reduction(), node.dtype)));
  const Value a = kir::named("a", kir::register_type(node.dtype)), b = kir::named("b", a.type());
  Body(shader, "combine", {a, b}).finish(combine(node.reduction(), node.dtype, a, b));
  define_element(shader, "load", node.inputs[0], {node.rank() - 1, 1});
  define_element_store(shader, {node.rank() - 1, 1});
  shader.finish(kThreads, ceil_div(rows, kThreads / team));
}

}  // namespace

extern const Tier scan_tier = {"scan", [](const Job& job) { return one_if(job.group.root->op == Op::scan); },
                               emit_scan};

}  // namespace weft::kernels

#include "kernels/emit/element_hooks.h"

namespace weft::kernels {
namespace {

// NaN comes last.
void define_precedes(Shader& shader, DType type) {
  const Value a = kir::named("a", kir::register_type(type)), b = kir::named("b", a.type());
  const Value less = kir::compute(Fn::less, type, DType::boolean, {a, b});
  const auto is_nan = [&](const Value& key) { return kir::compute(Fn::is_nan, type, DType::boolean, {key}); };
  Body(shader, "precedes", {a, b}).finish(is_float(type) ? ~is_nan(a) & (is_nan(b) | less) : less);
}

void emit_sort(const Job& job, const Schedule& schedule) {
  constexpr int64_t kThreads = 128;
  const Node& keys = *job.group.root->inputs[0];
  Shader shader(job, schedule);
  shader.include("sort");
  shader.define("THREADS", kThreads);
  shader.define("RUN", std::get<SortedRuns>(job.group.root->attributes).length);
  shader.define_size("row_count", product(std::span(keys.shape).first(keys.rank() - 1)));
  shader.define_size("row_length", keys.shape.back());
  define_precedes(shader, keys.dtype);
  define_element(shader, "load", &keys, {keys.rank() - 1, 1});
  define_element_store(shader, {keys.rank() - 1, 1});
  shader.finish(kThreads, ceil_div(keys.size(), kThreads));
}

}  // namespace

extern const Tier sort_tier = {"sort", [](const Job& job) { return one_if(job.group.root->op == Op::sort); },
                               emit_sort};

}  // namespace weft::kernels

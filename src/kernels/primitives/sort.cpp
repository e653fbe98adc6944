#include "kernels/primitives/sort.h"

#include "kernels/emit/element_hooks.h"

namespace weft::kernels {
namespace {

void emit_sort(const Job& job, const Schedule& schedule) {
  constexpr int64_t kThreads = 128;
  const Node& keys = *job.group.root->inputs[0];
  Shader shader(job, schedule);
  shader.include("sort");
  shader.define("THREADS", kThreads);
  shader.define("RUN", std::get<SortedRuns>(job.group.root->attributes).length);
  shader.define_size("row_count", product(std::span(keys.shape).first(keys.rank() - 1)));
  shader.define_size("row_length", keys.shape.back());
  const Value a = kir::named("a", kir::register_type(keys.dtype)), b = kir::named("b", a.type());
  Body(shader, "precedes", {a, b}).finish(precedes(keys.dtype, a, b));
  define_element(shader, "load", &keys, {keys.rank() - 1, 1});
  define_element_store(shader, {keys.rank() - 1, 1});
  shader.finish(kThreads, ceil_div(keys.size(), kThreads));
}

}  // namespace

Value precedes(DType type, const Value& a, const Value& b) {
  const Value less = kir::compute(Fn::less, type, DType::boolean, {a, b});
  const auto is_nan = [&](const Value& key) { return kir::compute(Fn::is_nan, type, DType::boolean, {key}); };
  return is_float(type) ? ~is_nan(a) & (is_nan(b) | less) : less;
}

extern const Tier sort_tier = {"sort", [](const Job& job) { return one_if(job.is_primitive(Op::sort)); }, emit_sort};

}  // namespace weft::kernels

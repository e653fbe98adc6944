#include "base/text.h"
#include "kernels/element_hooks.h"
#include "kernels/scalar_code.h"

namespace weft::kernels {

void add_sort(const Job& job) {
  constexpr uint32_t kThreads = 128;
  const Node& keys = *job.group.root->inputs[0];
  const std::vector<int64_t>& run = job.group.root->steps;
  const std::string less = call(Fn::less, keys.dtype, DType::boolean, Values{"a", "b"});

  Shader shader(job);
  shader.include("sort");
  shader.define("THREADS", kThreads);
  shader.define("RUN", run.empty() ? 1 : run.front());
  shader.define_size("row_count", product(std::span(keys.shape).first(keys.rank() - 1)));
  shader.define_size("row_length", keys.shape.back());
  const auto is_nan = [&](const char* key) { return call(Fn::is_nan, keys.dtype, DType::boolean, Values{key}); };
  shader.add_code(format("fn precedes(a: {0}, b: {0}) -> bool {{ return {1}; }}\n", register_type(keys.dtype),
                         is_float(keys.dtype) ? format("!{} & ({} | ({}))", is_nan("a"), is_nan("b"), less) : less));
  define_element(shader, "load", &keys, {keys.rank() - 1, 1});
  define_element_store(shader, {keys.rank() - 1, 1});
  shader.finish("sort", kThreads, ceil_div(keys.size(), kThreads));
}

}  // namespace weft::kernels

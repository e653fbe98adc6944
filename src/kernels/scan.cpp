#include <algorithm>
#include <bit>

#include "base/math.h"
#include "base/text.h"
#include "ir/scalar_functions.h"
#include "kernels/element_hooks.h"
#include "kernels/scalar_code.h"

namespace weft::kernels {

void add_scan(const Job& job) {
  constexpr uint32_t kThreads = 256, kEach = 4;
  const Node& node = *job.group.root;
  const Dim &length = node.shape.back(), rows = product(std::span(node.shape).first(node.rank() - 1));
  const uint64_t wanted = length.is_constant() ? divide_up<uint64_t>(length.constant(), kEach) : kThreads;
  const auto team = static_cast<uint32_t>(std::bit_ceil(std::min<uint64_t>(wanted, kThreads)));

  Shader shader(job);
  shader.include("scan");
  shader.define("THREADS", kThreads);
  shader.define("TEAM", team);
  shader.define("EACH", kEach);
  shader.define_size("row_count", rows);
  shader.define_size("row_length", length);
  shader.add_code(format("alias Element = {};\nfn neutral() -> Element {{ return {}; }}\n", register_type(node.dtype),
                         literal(neutral_element(node.reduction, node.dtype))));
  define_combine(shader, node.reduction, node.dtype);
  define_element(shader, "load", node.inputs[0], {node.rank() - 1, 1});
  define_element_store(shader, {node.rank() - 1, 1});
  shader.finish("scan", kThreads, ceil_div(rows, kThreads / team));
}

}  // namespace weft::kernels

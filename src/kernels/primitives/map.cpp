// Each invocation computes four neighbouring elements of the result.
#include "kernels/primitives/map.h"

#include "kernels/emit/formula.h"
#include "kernels/emit/memory.h"

namespace weft::kernels {

void emit_copy(const Job& job, const Node* x, TensorId destination) {
  constexpr int64_t kThreads = 128;
  const Storage result = job.program.tensors[destination];
  const Dim quads = ceil_div(result.size(), 4);
  Shader shader(job, "map");
  Body body(shader);
  const Value number = body.let(kGroup * kThreads + kThread, "quad");
  body.return_if(number >= body.index(quads));

  const Expr quad = body.variable(number, quads);
  Lanes lanes;
  std::vector<Expr> addresses;
  for (const Expr& position : body.quad(quad, result.size()).positions) {
    lanes.push_back(result.index_at(position));
    // Storage of its own is rounded up to whole vectors, so the last one needs no mask.
    addresses.push_back(result.within ? result.address(lanes.back()) : quad * 4 + std::ssize(addresses));
  }
  store(body, destination, addresses, Formula(body).values(x, lanes));
  body.finish();
  shader.note_origin(*x);
  shader.finish(kThreads, ceil_div(quads, kThreads));
}

extern const Tier map_tier = {
    "map", [](const Job& job) { return one_if(job.group.kind == Group::Kind::map && !job.group.root_is_cache()); },
    [](const Job& job, const Schedule&) { emit_copy(job, job.group.root, job.result); }, true};

}  // namespace weft::kernels

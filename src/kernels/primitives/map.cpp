// Each invocation computes four neighbouring elements of a result. With several results, each has its own workgroups.
#include "kernels/primitives/map.h"

#include "kernels/emit/formula.h"
#include "kernels/emit/memory.h"

namespace weft::kernels {
namespace {

void store_quad(Body& body, const Node* x, TensorId destination, const Expr& quad) {
  const Storage result = body.job().program.tensors[destination];
  Lanes lanes;
  std::vector<Expr> addresses;
  for (const Expr& position : body.quad(quad, result.size()).positions) {
    lanes.push_back(result.index_at(position));
    // Storage of its own is rounded up to whole vectors, so the last one needs no mask.
    addresses.push_back(result.within ? result.address(lanes.back()) : quad * 4 + std::ssize(addresses));
  }
  store(body, destination, addresses, Formula(body).values(x, lanes));
  body.shader().note_origin(*x);
}

void emit_map(const Job& job, const std::vector<std::pair<const Node*, TensorId>>& results) {
  constexpr int64_t kThreads = 128;
  Shader shader(job, "map");
  Body body(shader);
  const Value invocation = body.let(kGroup * kThreads + kThread, "invocation");
  Dim workgroups = 0;
  for (const auto& result : results) {
    const Dim quads = ceil_div(job.program.tensors[result.second].size(), 4);
    // Before the result's first workgroup, the difference wraps.
    const Value quad = workgroups == 0 ? invocation : body.let(invocation - body.index(workgroups * kThreads));
    body.when(quad < body.index(quads),
              [&] { store_quad(body, result.first, result.second, body.variable(quad, quads)); });
    workgroups = workgroups + ceil_div(quads, kThreads);
  }
  body.finish();
  shader.finish(kThreads, workgroups);
}

void emit_results(const Job& job, const Schedule& /*schedule*/) {
  std::vector<std::pair<const Node*, TensorId>> results;
  for (const Node* node : job.group.results()) results.emplace_back(node, job.program.stored.at(node));
  emit_map(job, results);
}

}  // namespace

void emit_copy(const Job& job, const Node* x, TensorId destination) { emit_map(job, {{x, destination}}); }

extern const Tier map_tier = {
    "map", [](const Job& job) { return one_if(job.group.kind == Group::Kind::map && !job.group.root_is_cache()); },
    emit_results, true};

}  // namespace weft::kernels

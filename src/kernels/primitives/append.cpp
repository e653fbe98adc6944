// Writes the new entries of a cache, and leaves the earlier ones where they are.
#include "kernels/primitives/append.h"

#include "kernels/emit/memory.h"
#include "passes/layout/caches.h"

namespace weft::kernels {
namespace {

const Node* new_entries(const Node* cache) { return passes::extends_input(*cache) ? cache->inputs[1] : cache; }

Dim earlier_length(const Node* cache) { return cache->dim(-2) - new_entries(cache)->dim(-2); }

void emit_append(const Job& job, const Schedule& schedule) {
  constexpr int64_t kThreads = 128;
  const Node* cache = job.group.root;
  Shape quads = new_entries(cache)->shape;
  quads.back() = quads.back() / 4;

  Shader shader(job, schedule);
  Body body(shader);
  const Value quad = body.let(kGroup * kThreads + kThread, "quad");
  body.return_if(quad >= body.index(product(quads)));
  Lanes lanes(4, unflatten(body.variable(quad, product(quads)), quads));
  for (int lane = 0; Index& index : lanes) {
    index.end()[-2] = index.end()[-2] + earlier_length(cache);
    index.back() = index.back() * 4 + lane++;
  }
  store_entries(body, cache, lanes);
  body.finish();
  shader.finish(kThreads, ceil_div(product(quads), kThreads));
}

}  // namespace

void store_entries(Body& body, const Node* cache, const Lanes& lanes) {
  const Program& program = body.job().program;
  std::vector<Expr> addresses;
  Lanes among_new = lanes;
  for (Index& index : among_new) {
    addresses.push_back(program.storage_of(cache).address(index));
    index.end()[-2] = index.end()[-2] - earlier_length(cache);
  }
  store(body, program.stored.at(cache), addresses, Formula(body).values(new_entries(cache), among_new));
  body.shader().note_origin(*cache);
}

extern const Tier append_tier = {
    "append", [](const Job& job) { return one_if(job.group.kind == Group::Kind::map && job.group.root_is_cache()); },
    emit_append};

}  // namespace weft::kernels

// Writes the new entries of a cache, and leaves the earlier ones where they are.
#include "kernels/primitives/append.h"

#include "kernels/emit/memory.h"
#include "passes/layout/caches.h"

namespace weft::kernels {
namespace {

Dim earlier_length(const Node* cache) { return cache->dim(-2) - passes::extension_of(*cache).fresh->dim(-2); }

// `lanes` count from each row's own start.
void store_spliced(Body& body, const Node* cache, const Splice& splice, Lanes lanes) {
  const Index row = {splice.starts->dim(0) == 1 ? 0 : lanes[0][0], 0, 0, 0};
  const auto bound = [&](const Node* node) { return convert(Formula(body).values(node, {row}).front(), kir::kU32); };
  const Value position = body.let(bound(splice.starts) + body.index(lanes[0][2]));
  body.return_if((position >= bound(splice.ends)) | (position >= body.index(cache->dim(-2))));
  const Program& program = body.job().program;
  std::vector<Expr> addresses;
  for (Index& index : lanes) {
    index[2] = body.variable(position, cache->dim(-2));
    addresses.push_back(program.storage_of(cache).address(index));
  }
  store(body, program.stored.at(cache), addresses, Formula(body).values(splice.later, lanes));
  body.shader().note_origin(*cache);
}

void emit_append(const Job& job, const Schedule& schedule) {
  constexpr int64_t kThreads = 128;
  const Node* cache = job.group.root;
  const auto [past, fresh, splice] = passes::extension_of(*cache);
  Shape quads = fresh->shape;
  quads.back() = quads.back() / 4;

  Shader shader(job, schedule);
  Body body(shader);
  const Value quad = body.let(kGroup * kThreads + kThread, "quad");
  body.return_if(quad >= body.index(product(quads)));
  Lanes lanes(4, unflatten(body.variable(quad, product(quads)), quads));
  for (int lane = 0; Index& index : lanes) {
    if (!splice) index.end()[-2] = index.end()[-2] + earlier_length(cache);
    index.back() = index.back() * 4 + lane++;
  }
  splice ? store_spliced(body, cache, *splice, lanes) : store_entries(body, cache, lanes);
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
  store(body, program.stored.at(cache), addresses, Formula(body).values(passes::extension_of(*cache).fresh, among_new));
  body.shader().note_origin(*cache);
}

extern const Tier append_tier = {
    "append", [](const Job& job) { return one_if(job.group.kind == Group::Kind::map && job.group.root_is_cache()); },
    emit_append};

}  // namespace weft::kernels

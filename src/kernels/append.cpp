// Writes the new entries of a cache, and leaves the earlier ones where they are.
#include "kernels/append.h"

#include "base/text.h"
#include "kernels/memory.h"
#include "passes/caches.h"

namespace weft::kernels {
namespace {

const Node* new_entries(const Node* cache) { return passes::extends_input(*cache) ? cache->inputs[1] : cache; }

Dim earlier_length(const Node* cache) { return Value(cache).dim(-2) - Value(new_entries(cache)).dim(-2); }

}  // namespace

void store_entries(Body& body, const Node* cache, const Lanes& lanes) {
  const Program& program = body.shader().job().program;
  const TensorId tensor = program.stored.at(cache);
  std::vector<Expr> addresses;
  Lanes among_new = lanes;
  for (Index& index : among_new) {
    addresses.push_back(program.tensors[tensor].address(index));
    index.end()[-2] = index.end()[-2] - earlier_length(cache);
  }
  store(body, tensor, addresses, Formula(body).values(new_entries(cache), among_new));
  body.shader().note_origin(*cache);
}

void add_append(const Job& job) {
  constexpr uint32_t kThreads = 128;
  const Node* cache = job.group.root;
  Shape quads = new_entries(cache)->shape;
  quads.back() = quads.back() / 4;
  Shader shader(job);
  Body body(shader);
  body.line(format("let quad = group * {}u + thread;", kThreads));
  body.line(format("if (quad >= {}) {{ return; }}", body.print(product(quads))));
  Lanes lanes(4, unflatten(Expr::variable("quad", product(quads)), quads));
  for (int lane = 0; Index& index : lanes) {
    index.end()[-2] = index.end()[-2] + earlier_length(cache);
    index.back() = index.back() * 4 + lane++;
  }
  store_entries(body, cache, lanes);
  body.define("run(group: u32, thread: u32)");
  shader.finish("append", kThreads, ceil_div(product(quads), kThreads));
}

}  // namespace weft::kernels

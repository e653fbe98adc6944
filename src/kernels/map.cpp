// Each invocation computes four neighbouring elements of the result.
#include "base/text.h"
#include "kernels/formula.h"
#include "kernels/memory.h"

namespace weft::kernels {

void add_copy(const Job& job, const Node* x, TensorId destination) {
  constexpr uint32_t kThreads = 128;
  const Storage result = job.program.tensors[destination];
  const Dim quads = ceil_div(result.size(), 4);
  Shader shader(job);
  Body body(shader);
  body.line(format("let quad = group * {}u + thread;", kThreads));
  body.line(format("if (quad >= {}) {{ return; }}", body.print(quads)));

  const Expr quad = Expr::variable("quad", quads);
  Lanes lanes;
  std::vector<Expr> addresses;
  for (const Expr& position : body.quad(quad, result.size()).positions) {
    lanes.push_back(result.index_at(position));
    // Storage of its own is rounded up to whole vectors, so the last one needs no mask.
    addresses.push_back(result.within ? result.address(lanes.back()) : quad * 4 + std::ssize(addresses));
  }
  store(body, destination, addresses, Formula(body).values(x, lanes));
  body.define("run(group: u32, thread: u32)");
  shader.note_origin(*x);
  shader.finish("map", kThreads, ceil_div(quads, kThreads));
}

void add_map(const Job& job) { add_copy(job, job.group.root, job.result); }

}  // namespace weft::kernels

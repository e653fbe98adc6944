#include "kernels/emit/partials.h"

#include "kernels/emit/memory.h"

namespace weft::kernels {

Partials::Partials(const Job& job, DType type, const Dim& quads)
    : tensor_(job.program.add_tensor(nullptr, type, {quads * 4})), quad_type_(kir::register_type(type).vector(4)) {
  for (int lane = 0; lane < 4; ++lane) addresses_.push_back(Expr::variable("place", quads) * 4 + lane);
}

void Partials::define_store(Shader& shader, const char* name) const {
  const Value given = kir::named("given", quad_type_);
  Body body(shader, name, {kir::named("place"), given});
  store(body, tensor_, addresses_, given.lanes());
  body.finish();
}

void Partials::define_load(Shader& shader, const char* name) const {
  Body body(shader, name, {kir::named("place")});
  body.finish(vector_of(load(body, tensor_, addresses_)));
}

}  // namespace weft::kernels

#include "kernels/partials.h"

#include "base/text.h"
#include "kernels/memory.h"
#include "kernels/scalar_code.h"

namespace weft::kernels {

Partials::Partials(const Job& job, DType type, const Dim& quads)
    : tensor_(job.program.add_tensor(nullptr, type, {quads * 4}, {}, job.target.limits)),
      quad_type_(format("vec4<{}>", register_type(type))) {
  for (int lane = 0; lane < 4; ++lane) addresses_.push_back(Expr::variable("place", quads) * 4 + lane);
}

void Partials::define_store(Shader& shader) const {
  Body body(shader);
  store(body, tensor_, addresses_, {"given.x", "given.y", "given.z", "given.w"});
  body.define(format("store_part(place: u32, given: {})", quad_type_));
}

void Partials::define_load(Shader& shader) const {
  Body body(shader);
  body.line(format("return vec4({});", join(load(body, tensor_, addresses_), ", ")));
  body.define(format("load_part(place: u32) -> {}", quad_type_));
}

}  // namespace weft::kernels

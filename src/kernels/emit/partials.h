#pragma once

#include "kernels/emit/shader.h"

namespace weft::kernels {

// Scratch space in which one kernel leaves its partial results, as quads, for a second that combines them.
class Partials {
 public:
  Partials(const Job& job, DType type, const Dim& quads);

  // fn store_partial(place, given: vec4)
  void define_store(Shader& shader) const;
  // fn load_partial(place) -> vec4
  void define_load(Shader& shader) const;

 private:
  TensorId tensor_;
  kir::Type quad_type_;
  std::vector<Expr> addresses_;
};

}  // namespace weft::kernels

#pragma once

#include "kernels/emit/shader.h"

namespace weft::kernels {

// Scratch space in which one kernel leaves quads for a second, such as partial results to combine.
class Partials {
 public:
  Partials(const Job& job, DType type, const Dim& quads);

  // fn name(place, given: vec4)
  void define_store(Shader& shader, const char* name = "store_partial") const;
  // fn name(place) -> vec4
  void define_load(Shader& shader, const char* name = "load_partial") const;

 private:
  TensorId tensor_;
  kir::Type quad_type_;
  std::vector<Expr> addresses_;
};

}  // namespace weft::kernels

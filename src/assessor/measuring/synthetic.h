#pragma once

#include "onnx/model.h"

namespace weft::assessor {

// What made-up elements should look like for a weight to keep activations in their usual range.
struct Distribution {
  ir::DType dtype = ir::DType::f32;
  int halvings = 0;  // Floats are below 2 to the minus this.
  bool is_signed = true;

  auto operator<=>(const Distribution&) const = default;
};

Distribution distribution_of(const onnx::Weight& weight);
// None is zero. Floats and narrow integers are random; wider integers are 1, which makes sense as a mask, an index or a
// size.
ir::HostTensor synthesize(Distribution distribution, ir::Extents shape, uint64_t seed);

}  // namespace weft::assessor

#pragma once

#include "ops/operator.h"

// Every family of operators. Each is a file that defines `Family NAME_operators()`.
// clang-format off
#define WEFT_OPERATOR_FAMILIES(X) \
  X(activations) \
  X(arithmetic) \
  X(attention) \
  X(casts) \
  X(channel_blocks) \
  X(control_flow) \
  X(conv_transpose) \
  X(convolutions) \
  X(einsum) \
  X(experts) \
  X(fused_attention) \
  X(generators) \
  X(gguf) \
  X(grouped_attention) \
  X(indexing) \
  X(linear_attention) \
  X(losses) \
  X(matrices) \
  X(next_token) \
  X(ngrams) \
  X(norms) \
  X(packed_weights) \
  X(packing) \
  X(pools) \
  X(qlinear) \
  X(quantization) \
  X(random) \
  X(recurrent) \
  X(reductions) \
  X(regions) \
  X(resize) \
  X(sampling) \
  X(selection) \
  X(sequences) \
  X(shapes) \
  X(signals) \
  X(transcendental) \
  /* end */
// clang-format on

namespace weft::ops {

#define WEFT_DECLARE_FAMILY(name) Family name##_operators();
WEFT_OPERATOR_FAMILIES(WEFT_DECLARE_FAMILY)
#undef WEFT_DECLARE_FAMILY

}  // namespace weft::ops

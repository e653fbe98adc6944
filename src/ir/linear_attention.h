#pragma once

#include "ir/build.h"

// Linear attention in its recurrent form. Each token fades the rows of a [K, V] state, adds its key times an update,
// and reads the state with its query.
namespace weft::ir {

// All are float32, and broadcast to the batch axes of `value`.
struct LinearRecurrence {
  Value key;    // [batch..., T, K]
  Value value;  // [batch..., T, V]
  Value decay;  // [batch..., T, K], as factors. Empty for none.
  Value beta;   // [batch..., T, 1], the share of the delta rule's update. Empty to add the value as it is.
  Value state;  // [batch..., K, V], before the first token.

  // Whether a kernel can hold the state in registers.
  bool fits() const;
  // [batch..., T, V], for queries of [batch..., T, K].
  Value attend(Value query) const;
  Value final_state(DType type) const;
};

// The places of the primitives' inputs.
enum LinearInput : uint8_t { kLinearKey, kLinearValue, kLinearDecay, kLinearBeta, kLinearState, kLinearQuery };

void evaluate_linear_recurrence(const Node& node, const std::vector<HostTensor>& inputs, HostTensor& out);

}  // namespace weft::ir

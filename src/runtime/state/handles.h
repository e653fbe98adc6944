#pragma once

#include "ops/lowering/lower.h"
#include "runtime/stage_value.h"

// The sequences that a Loop carries or captures. Its body sees only handles to them, so neither the body's plan nor the
// cost of an iteration depends on their lengths.
namespace weft::runtime {

// Each leaves other kinds of value as they are.
void sequence_to_handle(ir::Bundle<StageValue>& value);
void handle_to_sequence(ir::Bundle<StageValue>& value);

// Answers a request about a handle, from a node with this label. The position is in range.
ir::Bundle<StageValue> serve_handle(ops::Break::Request request, StageValues operands, const std::string& label);

// A value that the compiler knew in one iteration would have it compile the next one anew.
void forget_elements(ir::Bundle<StageValue>& value);

}  // namespace weft::runtime

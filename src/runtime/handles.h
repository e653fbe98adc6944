#pragma once

#include "ops/lower.h"
#include "runtime/flow.h"

// The sequences that a Loop carries or captures. Its body sees only handles to them, so neither the body's plan nor the
// cost of an iteration depends on their lengths.
namespace weft::runtime {

// Each leaves other kinds of value as they are.
void sequence_to_handle(ir::Bundle<Flow>& value);
void handle_to_sequence(ir::Bundle<Flow>& value);

// Answers a request about a handle, from a node with this label. The position is in range.
ir::Bundle<Flow> serve_handle(ops::Break::Request request, Flows operands, const std::string& label);

// A value that the compiler knew in one iteration would have it compile the next one anew.
void forget_elements(ir::Bundle<Flow>& value);

}  // namespace weft::runtime

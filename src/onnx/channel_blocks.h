#pragma once

#include "onnx/model.h"

namespace weft::onnx {

// At its default level, ORT's optimizer writes convolutions and pools whose channels are interleaved in blocks.
constexpr std::string_view kBlockedDomain = "com.microsoft.nchwc";

// The size of a block is that of the writing processor's vectors, and the file does not state it. Where the shapes
// prove it, this gives it to the nodes of that domain as the attribute `block_size`. It also drops the Reshapes that
// only expose the blocks, since Weft keeps these activations in plain order.
void resolve_channel_blocks(Model& model);

}  // namespace weft::onnx

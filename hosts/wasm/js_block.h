#pragma once

#include "runtime/tensor.h"

// Outer blocks are arrays of JavaScript's: see js/src/core/blocks.ts.
namespace weft::wasm {

std::shared_ptr<runtime::OuterBlock> allocate_block(uint64_t size);
std::shared_ptr<runtime::OuterBlock> adopt_block(uint32_t id);
// Makes a tensor that lies in a block a result of the current call.
void report_block(size_t index, const runtime::Tensor& tensor);

}  // namespace weft::wasm

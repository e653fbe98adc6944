#pragma once

#include "onnx/model.h"
#include "onnx/wire.h"

// Tensors and their declared types.
namespace weft::onnx {

uint64_t size_in_bytes(const Weight& weight);

// A TensorProto: its elements, or where they lie if they are many or in another file.
std::variant<ir::HostTensor, Weight> parse_stored_tensor(const Message& proto);
// A TensorProto whose elements are all in memory.
ir::HostTensor parse_tensor(const Message& proto);
ir::HostTensor parse_sparse_tensor(const Message& proto);
ValueInfo parse_value_info(const Message& proto);

}  // namespace weft::onnx

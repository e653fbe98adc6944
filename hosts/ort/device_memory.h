// What ONNX Runtime takes for Weft's GPU memory, and calls "webgpu". An address there only names a tensor of Weft's,
// which lies on the host or on the GPU, whichever saves copies.
#pragma once

#include <atomic>

#include "ort/handles.h"

namespace weft::ort {

const OrtMemoryInfo* device_memory_info();
OrtAllocator* device_allocator();
OrtDataTransferImpl* device_transfer();

// Gives a value, in that memory or the host's, as a tensor that `device` can read.
std::shared_ptr<WeftTensor> load_value(Ort::ConstValue value, const WeftDevice* device);
// `was_fetched` is set if the value is ever copied to the host.
void store_value(Ort::UnownedValue value, Owned<WeftTensor> tensor, std::shared_ptr<std::atomic<bool>> was_fetched);

// From the first call to the second, this thread's copies from the host only point to their source. The third makes
// true copies of those that are still in use.
void begin_borrowing();
void stop_borrowing();
void return_borrowed();

}  // namespace weft::ort

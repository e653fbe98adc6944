// How tensors pass between an app and the core. The app never gets to write to a buffer that a call or another tensor
// reads.
#include <algorithm>

#include "abi.h"
#include "c/objects.h"
#include "js_block.h"
#include "plan/memory.h"
#include "runtime/state/cache.h"

namespace weft::wasm {

using namespace runtime;

// Buffers for the copies of feeds that the app can write to.
using PoolHandle = std::shared_ptr<BufferPool>;

namespace {

template <class MakeTensor>
void add_feed(WeftFeeds* taken, const char* name, MakeTensor make) {
  try {
    taken->feeds.insert_or_assign(name, Datum(make()));
  } catch (...) {
    const Error error = c::current_error();
    const ErrorKind kind = error.kind() == ErrorKind::bad_model ? ErrorKind::bad_input : error.kind();
    if (!taken->error) taken->error.emplace(kind, format("input {}: {}", quote(name), error.what()));
  }
}

// The copy is submitted at once, so it comes before whatever the app does next.
Tensor copy_into(std::shared_ptr<Buffer> buffer, const Tensor& tensor) {
  Device& device = *buffer->device();
  std::vector<Copy> copies;
  transfer(device, tensor, {{buffer->id(), 0, buffer->size()}}, copies);
  if (!copies.empty()) device.submit({}, copies);
  return {tensor.dtype, tensor.shape, std::move(buffer)};
}

Tensor snapshot(const Tensor& tensor, BufferPool& pool) {
  const uint64_t largest = tensor.gpu->device()->info().target.limits.max_buffer_size;
  const uint64_t size = plan::with_room_to_grow(std::max<uint64_t>(tensor.byte_size(), 1));
  return copy_into(pool.take(std::min(size, largest)), tensor);
}

}  // namespace

PoolHandle* WEFT_EXPORT(weft_js_pool_new)(const WeftDevice* device) {
  return new PoolHandle(std::make_shared<BufferPool>(device->device));
}

void WEFT_EXPORT(weft_js_pool_free)(PoolHandle* pool) { delete pool; }

// Returns the memory to fill, or null if there is none.
std::byte* WEFT_EXPORT(weft_js_feeds_add_host)(WeftFeeds* taken, const char* name, ir::DType dtype,
                                               const int64_t* shape, size_t rank) {
  std::byte* bytes = nullptr;
  add_feed(taken, name, [&] {
    const ir::HostTensor data = ir::HostTensor::uninitialized(dtype, {shape, shape + rank});
    bytes = data.bytes().data();
    return Tensor(data);
  });
  return bytes;
}

// Takes over the block.
void WEFT_EXPORT(weft_js_feeds_add_block)(WeftFeeds* taken, const char* name, ir::DType dtype, const int64_t* shape,
                                          size_t rank, uint32_t block) {
  add_feed(taken, name, [&] {
    Tensor tensor(dtype, {shape, shape + rank}, nullptr);
    tensor.outer = adopt_block(block);
    return tensor;
  });
}

// The caller may have reshaped the tensor since it was an output. `mirror` is as in Tensor. With a pool, it is copied.
void WEFT_EXPORT(weft_js_feeds_add_tensor)(WeftFeeds* taken, const char* name, const WeftTensor* held,
                                           const int64_t* shape, size_t rank, uint32_t mirror, const PoolHandle* pool) {
  add_feed(taken, name, [&] {
    const Tensor* source = &held->tensor;
    Tensor tensor = std::ranges::equal(source->shape, std::span(shape, rank)) ? *source : densely(*source);
    tensor.mirror = tensor.cache ? mirror : 0;
    tensor.shape.assign(shape, shape + rank);
    if (ir::element_count(tensor.shape) != ir::element_count(source->shape)) {
      fail(ErrorKind::bad_input, "its dims say {} but it holds {}; keep the number of elements when you reshape",
           ir::describe(tensor.dtype, tensor.shape), ir::describe(source->dtype, source->shape));
    }
    if (tensor.host) tensor.host = tensor.host->reshaped(tensor.shape);
    return pool != nullptr ? snapshot(tensor, **pool) : tensor;
  });
}

void WEFT_EXPORT(weft_js_feeds_add_buffer)(WeftFeeds* taken, const char* name, ir::DType dtype, const int64_t* shape,
                                           size_t rank, const WeftDevice* device, BufferId buffer, double size,
                                           const PoolHandle* pool) {
  add_feed(taken, name, [&] {
    auto adopted = std::make_shared<Buffer>(device->device, static_cast<uint64_t>(size), buffer);
    return snapshot({dtype, {shape, shape + rank}, std::move(adopted)}, **pool);
  });
}

// The app may write to the buffer, so the tensor first gets one of its own, without gaps.
BufferId WEFT_EXPORT(weft_js_tensor_buffer)(WeftTensor* held) {
  Tensor* tensor = &held->tensor;
  *tensor = densely(*tensor);
  if (!tensor->gpu) return 0;
  if (const Buffer& shared = *tensor->gpu; tensor->gpu.use_count() > 1)
    *tensor = copy_into(std::make_shared<Buffer>(shared.device(), shared.size(), BufferUsage::storage), *tensor);
  return tensor->gpu->id();
}

// Before freeing a tensor whose buffer the app may go on using.
void WEFT_EXPORT(weft_js_tensor_withdraw)(const WeftTensor* held) {
  if (held->tensor.gpu) held->tensor.gpu->may_be_reused = false;
}

}  // namespace weft::wasm

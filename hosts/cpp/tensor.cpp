#include <algorithm>

#include "cpp/handles.h"

namespace weft {

// A tensor stays on the GPU until its elements are asked for. From then on the caller may change them, so only the
// host's copy counts.
struct Tensor::State {
  explicit State(WeftTensor* tensor)
      : handle(tensor, weft_tensor_free), type(static_cast<DataType>(weft_tensor_type(tensor))) {
    size_t rank = 0;
    const int64_t* sizes = weft_tensor_shape(tensor, &rank);
    shape.assign(sizes, sizes + rank);
  }

  // Needs the mutex.
  WeftTensor* on_host() const {
    if (!weft_tensor_is_on(handle.get(), nullptr)) return handle.get();
    cpp::Call call;
    call.check(weft_tensor_download(call.get(), handle.get()));
    handle.reset(weft_call_take_output(call.get(), 0));
    return handle.get();
  }

  mutable std::mutex mutex;
  mutable cpp::Owned<WeftTensor> handle;
  DataType type;
  Shape shape;
};

namespace {

Tensor new_tensor(DataType type, const Shape& shape, void* data, size_t size) {
  WeftTensor* tensor = nullptr;
  cpp::check(weft_tensor_new(static_cast<int32_t>(type), shape.data(), shape.size(), data, size, &tensor));
  return cpp::Access::wrap(tensor);
}

}  // namespace

Tensor cpp::Access::wrap(WeftTensor* tensor) { return Tensor(std::make_shared<Tensor::State>(tensor)); }

cpp::Owned<WeftFeeds> cpp::Access::feeds(const Tensors& tensors, const WeftDevice* device) {
  Owned<WeftFeeds> feeds(weft_feeds_new(), weft_feeds_free);
  for (const auto& [name, tensor] : tensors) {
    const Tensor::State& state = *tensor.state_;
    const std::lock_guard lock(state.mutex);
    const bool is_there = device != nullptr && weft_tensor_is_on(state.handle.get(), device);
    weft_feeds_add(feeds.get(), name.c_str(), is_there ? state.handle.get() : state.on_host());
  }
  return feeds;
}

Tensor::Tensor(DataType type, const Shape& shape) : Tensor(new_tensor(type, shape, nullptr, 0)) {}

Tensor::Tensor(DataType type, const Shape& shape, std::span<const std::byte> bytes) : Tensor(type, shape) {
  const Tensor source = borrow(type, shape, {const_cast<std::byte*>(bytes.data()), bytes.size()});
  std::ranges::copy(source.bytes(), this->bytes().begin());
}

Tensor Tensor::borrow(DataType type, const Shape& shape, std::span<std::byte> bytes) {
  static std::byte nothing;  // A null pointer would ask for zeros.
  return new_tensor(type, shape, bytes.empty() ? &nothing : bytes.data(), bytes.size());
}

DataType Tensor::type() const { return state_->type; }

const Shape& Tensor::shape() const { return state_->shape; }

bool Tensor::is_on_gpu() const {
  const std::lock_guard lock(state_->mutex);
  return weft_tensor_is_on(state_->handle.get(), nullptr);
}

Tensor Tensor::to(const Device& device) const {
  const std::lock_guard lock(state_->mutex);
  if (weft_tensor_is_on(state_->handle.get(), cpp::Access::handle(device))) return *this;
  WeftTensor* copy = nullptr;
  cpp::check(weft_tensor_upload(state_->on_host(), cpp::Access::handle(device), &copy));
  return cpp::Access::wrap(copy);
}

std::span<std::byte> Tensor::bytes() const {
  const std::lock_guard lock(state_->mutex);
  size_t size = 0;
  auto* data = static_cast<std::byte*>(weft_tensor_data(state_->on_host(), &size));
  return {data, size};
}

std::span<std::byte> Tensor::bytes_of(DataType expected) const {
  if (expected == type()) return bytes();
  const auto name = [](DataType type) { return std::string(weft_type_name(static_cast<int32_t>(type))); };
  throw Exception(Exception::Kind::bad_input, "the tensor holds " + name(type()) + ", not " + name(expected));
}

}  // namespace weft

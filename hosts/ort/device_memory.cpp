#include "ort/device_memory.h"

#include <algorithm>
#include <map>
#include <mutex>

namespace weft::ort {
namespace {

constexpr size_t kAlignment = 256;
// Smaller inputs stay on the host, where the runtime can read those that decide shapes.
constexpr size_t kLeastUploaded = 64 << 10;

// What a write left at an address. Copies within the device share it.
struct Content {
  std::mutex mutex;
  std::shared_ptr<WeftTensor> tensor;
  std::shared_ptr<std::atomic<bool>> was_fetched;
  bool was_fed = false;
};

thread_local bool is_borrowing = false;
thread_local std::vector<std::weak_ptr<Content>> borrowed;

// ONNX Runtime may place several values in one allocation.
class AddressSpace {
 public:
  void* allocate(size_t size) {
    const std::scoped_lock lock(mutex_);
    const uintptr_t start = std::exchange(next_, next_ + (size / kAlignment + 1) * kAlignment);
    ends_[start] = next_;
    return reinterpret_cast<void*>(start);  // NOLINT(performance-no-int-to-ptr): nothing lies there.
  }

  void free(const void* address) {
    Contents freed;  // Freeing a tensor may wait for its device, so it happens after the lock is given up.
    const std::scoped_lock lock(mutex_);
    const auto allocation = ends_.extract(reinterpret_cast<uintptr_t>(address));
    if (allocation) take(allocation.key(), allocation.mapped(), freed);
  }

  void write(Ort::ConstValue value, std::shared_ptr<Content> content) {
    if (value.GetTensorSizeInBytes() == 0) return;
    Contents overwritten;
    const std::scoped_lock lock(mutex_);
    const uintptr_t start = address_of(value);
    take(start, start + value.GetTensorSizeInBytes(), overwritten);
    contents_[start] = std::move(content);
  }

  // Null if nothing was written there.
  std::shared_ptr<Content> read(Ort::ConstValue value) {
    if (value.GetTensorSizeInBytes() == 0) return nullptr;
    const std::scoped_lock lock(mutex_);
    const uintptr_t start = address_of(value);
    const auto after = contents_.upper_bound(start);
    if (after == contents_.begin() || std::prev(after)->first < std::prev(ends_.upper_bound(start))->first)
      return nullptr;
    if (std::prev(after)->first == start) return std::prev(after)->second;
    throw Ort::Exception("Weft cannot read a tensor from the middle of another; bind whole OrtValues", ORT_EP_FAIL);
  }

 private:
  using Contents = std::map<uintptr_t, std::shared_ptr<Content>>;

  uintptr_t address_of(Ort::ConstValue value) const {
    const auto address = reinterpret_cast<uintptr_t>(value.GetTensorRawData());
    const auto after = ends_.upper_bound(address);
    if (after != ends_.begin() && address < std::prev(after)->second) return address;
    throw Ort::Exception("a tensor on the GPU was not allocated by Weft; copy it through the host",
                         ORT_INVALID_ARGUMENT);
  }

  void take(uintptr_t start, uintptr_t end, Contents& taken) {
    for (auto next = contents_.lower_bound(start); next != contents_.end() && next->first < end;)
      taken.insert(contents_.extract(next++));
  }

  std::mutex mutex_;
  uintptr_t next_ = kAlignment;
  std::map<uintptr_t, uintptr_t> ends_;
  Contents contents_;
};

// It is never destroyed, since ONNX Runtime frees values until the process ends.
AddressSpace& space() {
  static auto* const space = new AddressSpace();
  return *space;
}

std::span<std::byte> bytes_of(const WeftTensor* tensor) {
  size_t size = 0;
  auto* data = static_cast<std::byte*>(weft_tensor_data(tensor, &size));
  return {data, size};
}

std::vector<int64_t> shape_of(const WeftTensor* tensor) {
  size_t rank = 0;
  const int64_t* shape = weft_tensor_shape(tensor, &rank);
  return {shape, shape + rank};
}

// On the host. It has zeros if `data` is null, and otherwise points to it.
std::shared_ptr<WeftTensor> new_tensor(int32_t type, const std::vector<int64_t>& shape, const void* data, size_t size) {
  WeftTensor* tensor = nullptr;
  check(weft_tensor_new(type, shape.data(), shape.size(), const_cast<void*>(data), size, &tensor));
  return {tensor, weft_tensor_free};
}

std::shared_ptr<WeftTensor> tensor_like(Ort::ConstValue value, const void* data) {
  const Ort::TensorTypeAndShapeInfo info = value.GetTensorTypeAndShapeInfo();
  return new_tensor(info.GetElementType(), info.GetShape(), data, value.GetTensorSizeInBytes());
}

std::shared_ptr<WeftTensor> copy_of(const WeftTensor* tensor) {
  std::shared_ptr<WeftTensor> copy = new_tensor(weft_tensor_type(tensor), shape_of(tensor), nullptr, 0);
  std::ranges::copy(bytes_of(tensor), bytes_of(copy.get()).begin());
  return copy;
}

std::shared_ptr<WeftTensor> on_host(std::shared_ptr<WeftTensor> tensor) {
  if (!weft_tensor_is_on(tensor.get(), nullptr)) return tensor;
  const Owned<WeftCall> call(weft_call_new(nullptr), weft_call_free);
  check(weft_tensor_download(call.get(), tensor.get()));
  return {weft_call_take_output(call.get(), 0), weft_tensor_free};
}

// Bytes that were never written are zeros.
void read_into(Content* content, std::span<std::byte> bytes) {
  std::shared_ptr<WeftTensor> tensor;
  if (content != nullptr) {
    const std::scoped_lock lock(content->mutex);
    tensor = on_host(content->tensor);
    if (content->was_fetched) *content->was_fetched = true;
  }
  const std::span<const std::byte> held = tensor ? bytes_of(tensor.get()) : std::span<std::byte>();
  const auto rest = std::copy_n(held.begin(), std::min(held.size(), bytes.size()), bytes.begin());
  std::fill(rest, bytes.end(), std::byte{});
}

bool is_ours(const OrtMemoryDevice* device) {
  const OrtEpApi& api = Ort::GetEpApi();
  return api.MemoryDevice_AreEqual(device, api.MemoryInfo_GetMemoryDevice(device_memory_info()));
}

bool is_ours_or_host(const OrtMemoryDevice* device) {
  return is_ours(device) || Ort::GetEpApi().MemoryDevice_GetDeviceType(device) == OrtMemoryInfoDeviceType_CPU;
}

bool is_on_device(const OrtValue* value) { return is_ours(Ort::GetEpApi().Value_GetMemoryDevice(value)); }

std::span<std::byte> bytes_of(Ort::UnownedValue value) {
  return {static_cast<std::byte*>(value.GetTensorMutableRawData()), value.GetTensorSizeInBytes()};
}

void copy_value(Ort::ConstValue from, Ort::UnownedValue to) {
  if (!is_on_device(to)) return read_into(space().read(from).get(), bytes_of(to));
  if (is_on_device(from)) return space().write(Ort::ConstValue(to), space().read(from));
  const auto content = std::make_shared<Content>();
  content->tensor = tensor_like(from, from.GetTensorRawData());
  if (is_borrowing) {
    borrowed.push_back(content);
  } else {
    content->tensor = copy_of(content->tensor.get());
  }
  space().write(Ort::ConstValue(to), content);
}

}  // namespace

const OrtMemoryInfo* device_memory_info() {
  static const OrtMemoryInfo* const info =
      Ort::MemoryInfo("Weft", OrtMemoryInfoDeviceType_GPU, 0, 0, OrtDeviceMemoryType_DEFAULT, 0, OrtDeviceAllocator)
          .release();
  return info;
}

OrtAllocator* device_allocator() {
  static OrtAllocator allocator{.version = ORT_API_VERSION,
                                .Alloc = [](OrtAllocator*, size_t size) { return space().allocate(size); },
                                .Free = [](OrtAllocator*, void* address) { space().free(address); },
                                .Info = [](const OrtAllocator*) { return device_memory_info(); },
                                .Reserve = [](OrtAllocator*, size_t size) { return space().allocate(size); }};
  return &allocator;
}

OrtDataTransferImpl* device_transfer() {
  static OrtDataTransferImpl transfer{
      .ort_version_supported = ORT_API_VERSION,
      .Release = [](OrtDataTransferImpl*) noexcept {},
      .CanCopy =
          [](const OrtDataTransferImpl*, const OrtMemoryDevice* from, const OrtMemoryDevice* to) noexcept {
            return (is_ours(from) || is_ours(to)) && is_ours_or_host(from) && is_ours_or_host(to);
          },
      .CopyTensors =
          [](OrtDataTransferImpl*, const OrtValue** from, OrtValue** to, OrtSyncStream**, size_t count) noexcept {
            return attempt([&] {
              for (size_t i = 0; i < count; ++i) copy_value(Ort::ConstValue(from[i]), Ort::UnownedValue(to[i]));
            });
          }};
  return &transfer;
}

std::shared_ptr<WeftTensor> load_value(Ort::ConstValue value, const WeftDevice* device) {
  // ONNX Runtime's own copy between a node on the CPU and a region can leave its result on the host.
  if (!is_on_device(value)) return tensor_like(value, value.GetTensorRawData());
  const std::shared_ptr<Content> content = space().read(value);
  if (content) {
    const std::scoped_lock lock(content->mutex);
    std::shared_ptr<WeftTensor>& tensor = content->tensor;
    const Ort::TensorTypeAndShapeInfo info = value.GetTensorTypeAndShapeInfo();
    if (weft_tensor_type(tensor.get()) == info.GetElementType() && shape_of(tensor.get()) == info.GetShape()) {
      if (weft_tensor_is_on(tensor.get(), device)) return tensor;
      tensor = on_host(tensor);
      // A run uploads its inputs more cheaply itself, so only one that comes again is worth a buffer of its own.
      if (std::exchange(content->was_fed, true) && bytes_of(tensor.get()).size() >= kLeastUploaded) {
        WeftTensor* uploaded = nullptr;
        check(weft_tensor_upload(tensor.get(), device, &uploaded));
        tensor.reset(uploaded, weft_tensor_free);
      }
      return tensor;
    }
  }
  std::shared_ptr<WeftTensor> reshaped = tensor_like(value, nullptr);
  read_into(content.get(), bytes_of(reshaped.get()));
  return reshaped;
}

void store_value(Ort::UnownedValue value, Owned<WeftTensor> tensor, std::shared_ptr<std::atomic<bool>> was_fetched) {
  const auto content = std::make_shared<Content>();
  content->tensor = std::move(tensor);
  content->was_fetched = std::move(was_fetched);
  if (!is_on_device(value)) return read_into(content.get(), bytes_of(value));
  space().write(Ort::ConstValue(value), content);
}

void begin_borrowing() { is_borrowing = true; }

void stop_borrowing() { is_borrowing = false; }

void return_borrowed() {
  stop_borrowing();
  for (const std::weak_ptr<Content>& loan : std::exchange(borrowed, {})) {
    const std::shared_ptr<Content> content = loan.lock();
    if (!content) continue;
    const std::scoped_lock lock(content->mutex);
    if (!weft_tensor_is_on(content->tensor.get(), nullptr)) content->tensor = copy_of(content->tensor.get());
  }
}

}  // namespace weft::ort

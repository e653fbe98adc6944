#include "base/math.h"
#include "c/objects.h"
#include "runtime/state/cache.h"

using namespace weft;

namespace {

ir::HostTensor host_tensor(int32_t type, ir::Extents shape, void* data, size_t size) {
  const std::optional<ir::DType> dtype = ir::dtype_numbered(type);
  if (!dtype) fail(ErrorKind::bad_input, "{} is not the number of a supported element type", type);
  try {
    if (data == nullptr) return {*dtype, std::move(shape)};
    const uint64_t needed = ir::byte_size(*dtype, ir::element_count(shape));
    if (size != needed) invalid("{} takes {} bytes, not {}", ir::describe(*dtype, shape), needed, size);
    return ir::HostTensor::borrowing(*dtype, std::move(shape), static_cast<std::byte*>(data));
  } catch (const Error& error) {
    throw Error(ErrorKind::bad_input, error.what());
  }
}

Task<> read_back(WeftCall& call, runtime::Tensor tensor) {
  runtime::Tensor result(tensor.dtype, tensor.shape, nullptr);
  if (!tensor.host && call.run.allocate_outer != nullptr && tensor.byte_size() >= runtime::OuterBlock::kLeastBytes) {
    result.outer = call.run.allocate_outer(tensor.byte_size());
    co_await download_into(*result.outer, std::move(tensor));
  } else {
    result.host = co_await download(std::move(tensor));
  }
  call.outputs.emplace_back(new WeftTensor{std::move(result)}, weft_tensor_free);
}

}  // namespace

const char* weft_type_name(int32_t type) {
  const std::optional<ir::DType> dtype = ir::dtype_numbered(type);
  return dtype ? ir::name(*dtype).data() : nullptr;  // NOLINT(bugprone-suspicious-stringview-data-usage): a literal
}

WeftStatus weft_tensor_new(int32_t type, const int64_t* shape, size_t rank, void* data, size_t size,
                           WeftTensor** tensor) {
  return c::attempt([&] { *tensor = new WeftTensor{host_tensor(type, {shape, shape + rank}, data, size)}; });
}

void weft_tensor_free(WeftTensor* tensor) {
  const c::Turn turn = tensor != nullptr ? tensor->turn : nullptr;
  const auto held = c::wait_for(turn);
  delete tensor;
}

int32_t weft_tensor_type(const WeftTensor* tensor) { return static_cast<int32_t>(tensor->tensor.dtype); }

const int64_t* weft_tensor_shape(const WeftTensor* tensor, size_t* rank) {
  *rank = tensor->tensor.shape.size();
  return tensor->tensor.shape.data();
}

void* weft_tensor_data(const WeftTensor* tensor, size_t* size) {
  *size = static_cast<size_t>(tensor->tensor.byte_size());
  return tensor->tensor.host ? tensor->tensor.host->bytes().data() : nullptr;
}

bool weft_tensor_is_on(const WeftTensor* tensor, const WeftDevice* device) {
  return !tensor->tensor.host && (device == nullptr || device->turn == tensor->turn);
}

WeftStatus weft_tensor_upload(const WeftTensor* tensor, const WeftDevice* device, WeftTensor** copy) {
  return c::attempt([&] {
    const runtime::Tensor& source = tensor->tensor;
    const uint64_t size = round_up(std::max<uint64_t>(source.byte_size(), 1), 16);
    const uint64_t most = device->device->info().target.limits.max_buffer_size;
    if (!source.host) fail(ErrorKind::bad_input, "the tensor is on a GPU already; download it first");
    if (size > most) {
      unsupported("the tensor takes {}, and a buffer of this device holds {}; feed it from the host",
                  format_bytes(size), format_bytes(most));
    }
    const auto held = c::wait_for(device->turn);
    auto buffer = std::make_shared<runtime::Buffer>(device->device, size, runtime::BufferUsage::storage);
    device->device->settle().wait();
    runtime::write_tensor(*device->device, {{buffer->id(), 0, size}}, *source.host);
    *copy = new WeftTensor{{source.dtype, source.shape, std::move(buffer)}, device->turn};
  });
}

WeftStatus weft_tensor_download(WeftCall* call, const WeftTensor* tensor) {
  const auto held = c::wait_for(tensor->turn);
  return c::perform(*call, read_back(*call, tensor->tensor));
}

runtime::Feeds WeftFeeds::take() {
  if (error) throw Error(*error);
  runtime::Feeds taken = std::exchange(feeds, {});
  for (const auto& feed : taken) {
    if (!feed.second.tensor().gpu) feeds.insert(feeds.end(), feed);
  }
  return taken;
}

WeftFeeds* weft_feeds_new() { return new WeftFeeds; }

void weft_feeds_add(WeftFeeds* feeds, const char* name, const WeftTensor* tensor) {
  const c::Turn replaced = std::exchange(feeds->turns[name], tensor->turn);
  const auto held = c::wait_for(replaced);
  feeds->feeds.insert_or_assign(name, runtime::Datum(tensor->tensor));
}

void weft_feeds_free(WeftFeeds* feeds) {
  if (feeds == nullptr) return;
  for (const auto& [name, turn] : feeds->turns) {
    const auto held = c::wait_for(turn);
    feeds->feeds.erase(name);
  }
  delete feeds;
}

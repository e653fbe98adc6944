#include <algorithm>

#include "native/adapters.h"
#include "native/api_assess.h"
#include "native/lazy_tensor.h"
#include "native/local_files.h"
#include "runtime/choose_adapter.h"
#include "runtime/session.h"
#include "weft/weft.h"

namespace weft {
namespace {

Exception::Kind public_kind(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::bad_input:
      return Exception::Kind::bad_input;
    case ErrorKind::bad_model:
      return Exception::Kind::bad_model;
    case ErrorKind::unsupported:
      return Exception::Kind::unsupported;
    case ErrorKind::device:
      return Exception::Kind::device;
    case ErrorKind::aborted:
      return Exception::Kind::aborted;
    case ErrorKind::internal:
      break;
  }
  return Exception::Kind::internal;
}

template <class Call>
auto translating_errors(Call call) {
  try {
    return call();
  } catch (const Error& error) {
    throw Exception(public_kind(error.kind()), error.what());
  } catch (const std::bad_alloc&) {
    throw Exception(Exception::Kind::unsupported, "out of host memory; use smaller inputs");
  }
}

[[noreturn]] void refuse(const std::string& message) { throw Exception(Exception::Kind::bad_input, message); }

ir::DType internal_type(DataType type) {
  const std::optional<ir::DType> dtype = ir::dtype_numbered(static_cast<int64_t>(type));
  if (!dtype) refuse(format("{} is not the number of a supported element type", static_cast<int>(type)));
  return *dtype;
}

ir::HostTensor zeros(DataType type, const Shape& shape) {
  return translating_errors([&]() -> ir::HostTensor {
    try {
      return {internal_type(type), shape};
    } catch (const Error& error) {
      refuse(error.what());
    }
  });
}

std::vector<ValueInfo> public_infos(const std::vector<onnx::ValueInfo>& values) {
  std::vector<ValueInfo> infos;
  for (const onnx::ValueInfo& value : values) {
    ValueInfo& info = infos.emplace_back(ValueInfo{.name = value.name});
    if (value.dtype) info.type = static_cast<DataType>(*value.dtype);
    if (!value.shape) continue;
    info.shape.emplace();
    for (const onnx::Dimension& dimension : *value.shape) info.shape->push_back(std::max<int64_t>(dimension.size, -1));
  }
  return infos;
}

}  // namespace

struct Tensor::State : native::LazyTensor {
  using LazyTensor::LazyTensor;
};

Tensor::Tensor(DataType type, const Shape& shape) : state_(std::make_shared<State>(zeros(type, shape))) {}

Tensor::Tensor(DataType type, const Shape& shape, std::span<const std::byte> bytes) : Tensor(type, shape) {
  const State& data = *state_;
  if (bytes.size() != data.bytes().size()) {
    refuse(format("{} takes {} bytes, not {}", ir::describe(data.dtype(), shape), data.bytes().size(), bytes.size()));
  }
  std::ranges::copy(bytes, data.bytes().begin());
}

DataType Tensor::type() const { return static_cast<DataType>(state_->dtype()); }

const Shape& Tensor::shape() const { return state_->shape(); }

std::span<std::byte> Tensor::bytes() const {
  return translating_errors([&] { return state_->bytes(); });
}

std::span<std::byte> Tensor::bytes_of(DataType expected) const {
  if (expected != type()) {
    refuse(format("the tensor holds {}, not {}", ir::name(state_->dtype()), ir::name(internal_type(expected))));
  }
  return bytes();
}

struct Device::State {
  std::shared_ptr<runtime::Device> device;
  native::DeviceMutex mutex = std::make_shared<std::recursive_mutex>();
};

Device::Device(const DeviceOptions& options) {
  state_ = translating_errors([&] {
    const native::Adapters adapters;
    const size_t index = runtime::choose_adapter(adapters.list(), options.adapter);
    return std::make_shared<State>(State{adapters.open(index, options.default_limits)});
  });
}

const std::string& Device::name() const { return state_->device->info().name; }

bool Device::is_software() const { return state_->device->info().software; }

struct Session::State {
  ~State() {
    const std::lock_guard lock(*mutex);
    session.reset();
  }

  native::DeviceMutex mutex;
  std::unique_ptr<runtime::Session> session;
  std::shared_ptr<std::atomic<bool>> aborted = std::make_shared<std::atomic<bool>>(false);
};

Session::Session(const Device& device, const std::filesystem::path& model, const SessionOptions& options)
    : state_(std::make_unique<State>()) {
  state_->mutex = device.state_->mutex;
  const std::lock_guard lock(*state_->mutex);
  state_->session = translating_errors([&] {
    return runtime::Session::create(device.state_->device, native::local_files(model.string()),
                                    {.dims = options.dims,
                                     .memory_budget = options.memory_budget,
                                     .on_progress = options.on_progress,
                                     .f16_products = options.f16_products})
        .wait();
  });
}

Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

std::vector<ValueInfo> Session::inputs() const { return public_infos(state_->session->inputs()); }

std::vector<ValueInfo> Session::outputs() const { return public_infos(state_->session->outputs()); }

Tensors Session::run(const Tensors& inputs, const std::vector<std::string>& outputs) {
  const std::lock_guard lock(*state_->mutex);
  runtime::Feeds feeds;
  for (const auto& input : inputs)
    feeds.emplace(input.first, translating_errors([&] { return input.second.state_->feed(state_->mutex); }));
  const std::vector<runtime::Datum> results = translating_errors([&] {
    try {
      return state_->session
          ->run(std::move(feeds), {.fetches = outputs, .abort = state_->aborted, .keep_caches_on_gpu = true})
          .wait();
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::aborted) *state_->aborted = false;
      throw;
    }
  });

  Tensors tensors;
  for (size_t i = 0; i < results.size(); ++i) {
    const std::string& name = outputs.empty() ? state_->session->outputs()[i].name : outputs[i];
    if (results[i].kind == ir::BundleKind::sequence) {
      throw Exception(Exception::Kind::unsupported,
                      format("the output {} is a sequence; the C++ API gives only tensors", quote(name)));
    }
    if (results[i].kind == ir::BundleKind::none) continue;
    tensors.emplace(name, Tensor(std::make_shared<Tensor::State>(results[i].tensor(), state_->mutex)));
  }
  return tensors;
}

void Session::abort() { *state_->aborted = true; }

Assessment assess(const Device& device, const std::vector<std::string>& models, const AssessOptions& options) {
  return translating_errors([&] { return native::assess_models(device.state_->device, models, options); });
}

Assessment assess(const std::vector<std::string>& models, const AssessOptions& options) {
  return translating_errors([&] { return native::assess_models(nullptr, models, options); });
}

}  // namespace weft

// What lies behind the handles of weft/weft_c.h. A host adds the functions that only it can give.
#pragma once

#include <mutex>

#include "assessor/assess.h"
#include "weft/weft_c.h"

namespace weft::c {

// Held while a device is used. Tensors may be read and freed on any thread, and those on the GPU then use it too.
using Turn = std::shared_ptr<std::recursive_mutex>;

inline std::unique_lock<std::recursive_mutex> wait_for(const Turn& turn) {
  return turn ? std::unique_lock(*turn) : std::unique_lock<std::recursive_mutex>();
}

}  // namespace weft::c

struct WeftDevice {
  explicit WeftDevice(std::shared_ptr<weft::runtime::Device> opened)
      : device(std::make_shared<weft::runtime::PipelineKeeper>(std::move(opened))) {}

  std::shared_ptr<weft::runtime::PipelineKeeper> device;
  weft::c::Turn turn = std::make_shared<std::recursive_mutex>();
};

struct WeftModel {
  std::shared_ptr<weft::onnx::Files> files;
  std::shared_ptr<weft::assessor::RangeReader> remote;  // In place of `files`.
  bool is_in_memory = false;
};

struct WeftTensor {
  weft::runtime::Tensor tensor;
  weft::c::Turn turn;  // Null on the host.
};

struct WeftFeeds {
  // Those on the host also stay here, for another attempt on a new device. Throws the error, if there is one.
  weft::runtime::Feeds take();

  weft::runtime::Feeds feeds;
  std::map<std::string, weft::c::Turn> turns;
  std::optional<weft::Error> error;  // Of the first feed that was refused.
};

struct WeftSession {
  struct Values {
    std::vector<WeftValueInfo> infos;
    std::vector<std::vector<int64_t>> shapes;
    std::vector<std::vector<const char*>> names;
  };

  std::shared_ptr<weft::runtime::Session> session;
  weft::c::Turn turn;
  Values inputs, outputs;
};

struct WeftCall {
  WeftListener listener{};
  std::shared_ptr<std::atomic<bool>> aborted = std::make_shared<std::atomic<bool>>(false);
  weft::assessor::Options options;  // Loads take the ones that apply.
  bool allows_host = false, is_repeatable = false;
  weft::runtime::RunOptions run;

  WeftStatus status = WEFT_OK;
  std::vector<std::unique_ptr<WeftTensor, decltype(&weft_tensor_free)>> outputs;
  std::vector<weft::assessor::Report> reports;
  std::string json;
};

namespace weft::c {

// Describes the exception being handled.
Error current_error();
// The same, for weft_error_message.
WeftStatus note_failure();

template <class Action>
WeftStatus attempt(Action action) {
  try {
    action();
    return WEFT_OK;
  } catch (...) {
    return note_failure();
  }
}

// Runs the task until it ends or has to wait for JavaScript.
WeftStatus perform(WeftCall& call, Task<> task);

// With a null `device`, it only plans.
Task<> assess(WeftCall& call, assessor::Profile profile, const WeftDevice* device,
              std::span<const WeftModel* const> models, const WeftFeeds* feeds);

// Each host defines these two.
assessor::Profile find_profile(const std::string& wanted);
uint64_t free_host_memory();

}  // namespace weft::c

#pragma once

#include <atomic>
#include <mutex>

#include "ort/handles.h"

namespace weft::ort {

struct Settings {
  std::string adapter;
  double memory_budget = 0;
  bool f16_products = false;
};

// One region on the GPU. Its inputs and outputs are values in the memory of device_memory.h.
class RegionSession {
 public:
  // Loads the weights, after which ONNX Runtime may free them.
  RegionSession(const Region& region, const std::vector<Ort::OperatorSet>& opsets, const WeftDevice* device,
                const Settings& settings);

  void run(Ort::KernelContext context);

 private:
  const WeftDevice* device_;
  std::vector<std::string> input_names_;
  // For each output, whether the host asked for its latest value. If so, the next comes back with its run, which saves
  // a wait. Otherwise it stays on the GPU.
  std::vector<std::shared_ptr<std::atomic<bool>>> was_fetched_;
  std::mutex mutex_;
  Owned<WeftCall> call_{weft_call_new(nullptr), weft_call_free};
  Owned<WeftSession> session_{weft_session_new(), weft_session_free};
};

}  // namespace weft::ort

#pragma once

#include <memory>
#include <mutex>

#include "ort/model_writer.h"
#include "weft/weft_c.h"

namespace weft::ort {

struct Settings {
  std::string adapter;
  double memory_budget = 0;
  bool f16_products = false;
};

// One region on the GPU. Its inputs and outputs are in host memory, where ONNX Runtime's CPU can share them.
class RegionSession {
 public:
  // Loads the weights, after which ONNX Runtime may free them.
  RegionSession(const Region& region, const std::vector<Ort::OperatorSet>& opsets, const WeftDevice* device,
                const Settings& settings);

  void run(Ort::KernelContext context);

 private:
  template <class Object>
  using Owned = std::unique_ptr<Object, void (*)(Object*)>;

  std::vector<std::string> input_names_;
  std::mutex mutex_;
  Owned<WeftCall> call_{weft_call_new(nullptr), weft_call_free};
  Owned<WeftSession> session_{weft_session_new(), weft_session_free};
};

}  // namespace weft::ort

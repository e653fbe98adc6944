#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "ir/node.h"
#include "onnx/model.h"
#include "runtime/tensor.h"

namespace weft::runtime {

// Checked whenever a load or a run has waited; once it is true they fail with ErrorKind::aborted.
using AbortFlag = std::shared_ptr<const std::atomic<bool>>;

struct Observer;
class TextModel;

struct SessionOptions {
  // Fixes free dimensions by name. Names that the model lacks are ignored.
  std::map<std::string, int64_t> dims;
  // The most bytes to hold on the GPU. A plan is chunked to fit, or else refused before it allocates. 0 means no bound.
  uint64_t memory_budget = 0;
  // Whether `create` compiles for guessed sizes and loads the weights. Otherwise the first run does.
  bool warm_up = true;
  // Off, every primitive but the views is a kernel of its own. For finding faults.
  bool fuse = true;
  // Lets calls run at once on any plan that is valid, while better ones are compiled and tuned in the background. The
  // last bits of a result may then change from one call to the next. A memory budget turns it off.
  bool adapts = false;
  std::function<void(uint64_t loaded_bytes, uint64_t total_bytes)> on_progress;
  // For assess: sees every run, and hears of each node that cannot be lowered in place of failing.
  const Observer* observer = nullptr;
  std::function<void(const onnx::Node&, const Error&)> on_node_error;
  std::function<void(const std::string&)> on_warning;
  AbortFlag abort;
  // Lets a model of one node run on the host where that is quicker (host_path.h). Only JavaScript callers ask for it.
  bool allows_host = false;
  // Lets subgroup matrices multiply f32 operands, rounded to f16. Sums and stored tensors stay f32.
  bool f16_products = false;
  // Whether to use the schedules that were tuned on this device.
  bool uses_tuning = false;
  // For tests and tools: see ir::Target and compiler::PassObserver.
  std::string preferred_schedule;
  std::function<void(std::string_view pass, const std::vector<const ir::Node*>&)> after_pass;
  // Off for inputs or weights that are made up, whose indices mean nothing. The checks still take their time.
  bool refuses_bad_indices = true;
};

using Feeds = std::unordered_map<std::string, Datum>;

struct RunOptions {
  // The outputs to return, in this order. Empty means all, in the model's order.
  std::vector<std::string> fetches;
  // Outputs to leave on the GPU. Others come back on the host.
  std::unordered_set<std::string> keep_on_gpu;
  AbortFlag abort;
  // Leaves every state (onnx/state.h) there too, for a host that can download on demand.
  bool keep_state_on_gpu = false;
  // If set, it gives the memory for large outputs that come back.
  OuterAllocator allocate_outer = nullptr;
};

struct Stats {
  uint64_t dispatches = 0;  // In the latest run.
  // Made since the session began.
  uint64_t variants = 0, pipelines = 0, buffers = 0, bind_groups = 0;
  // Held now, and the most held at once, which includes staging.
  uint64_t weight_bytes = 0, activation_bytes = 0, peak_bytes = 0;
};

// A model loaded on a device. The host lets one call finish before it starts the next, and keeps the session alive
// until then.
class Session {
 public:
  // The session holds on to `files` until every weight is on the GPU.
  static Task<std::unique_ptr<Session>> create(std::shared_ptr<Device> device, std::shared_ptr<onnx::Files> files,
                                               SessionOptions options);
  ~Session();

  const std::vector<onnx::ValueInfo>& inputs() const;
  const std::vector<onnx::ValueInfo>& outputs() const;

  Task<std::vector<Datum>> run(Feeds feeds, RunOptions options);
  // Runs the model for an observer alone, and waits for the GPU. The tools in inspect/ are built on this.
  Task<> observe(Feeds feeds, const Observer& observer);
  // Whether there is work for idle time, and a short piece of it.
  bool can_improve() const;
  Task<> improve();
  // All of that work now, with the tuning of long kernels too.
  Task<> tune(AbortFlag abort);
  const onnx::Model& model() const;
  Stats stats() const;
  // The model as generation sees it. Fails unless it is a decoder of text.
  TextModel& text_model();

 private:
  struct State;
  explicit Session(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace weft::runtime

#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <set>

#include "onnx/model.h"
#include "runtime/tensor.h"

namespace weft::runtime {

// Checked whenever a load or a run has waited; once it is true they fail with ErrorKind::aborted.
using AbortFlag = std::shared_ptr<const std::atomic<bool>>;

struct Observer;

struct SessionOptions {
  // Fixes free dimensions by name. Names that the model lacks are ignored.
  std::map<std::string, int64_t> dims;
  // The most bytes to hold on the GPU. A plan is chunked to fit, or else refused before it allocates. 0 means no bound.
  uint64_t memory_budget = 0;
  // Whether `create` compiles for guessed sizes and loads the weights. Otherwise the first run does.
  bool warm_up = true;
  // Off, every primitive but the views is a kernel of its own. For finding faults.
  bool fuse = true;
  // Makes the kernel at this place in the profile write zeros, to prove that a comparison notices.
  std::optional<uint32_t> zero_kernel;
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
  // Replaces kernels/tile_table.inc, for sweeps and tests.
  std::string tile_table;
  // Off for inputs or weights that are made up, whose indices mean nothing. The checks still take their time.
  bool refuses_bad_indices = true;
};

using Feeds = std::map<std::string, Datum>;

struct RunOptions {
  // The outputs to return, in this order. Empty means all, in the model's order.
  std::vector<std::string> fetches;
  // Outputs to leave on the GPU. Others come back on the host.
  std::set<std::string> keep_on_gpu;
  AbortFlag abort;
  // Leaves KV caches there too, for a host that can download them on demand.
  bool keep_caches_on_gpu = false;
  // If set, it gives the memory for large outputs that come back.
  OuterAllocator allocate_outer = nullptr;
};

struct KernelProfile {
  std::string kind;                // "map", "rows", "attention", "matmul_tiled", ...
  std::string result;              // Its type and shape.
  std::vector<std::string> nodes;  // The ONNX nodes behind it.
  double milliseconds = 0;
  double flops = 0;
  uint64_t bytes = 0;  // Of the tensors that it reads and writes.
};

// How the tensors that kernels store compare with the CPU evaluator's.
struct Audit {
  struct Fault {
    uint64_t place;  // Of the kernel, in the profile.
    KernelProfile kernel;
    int64_t wrong_elements, elements;
    ir::Extents first_index;
    std::string got, expected;  // At that index.
  };

  uint64_t right_tensors = 0;
  std::optional<Fault> first_fault;
};

struct Stats {
  uint64_t dispatches = 0;  // In the latest run.
  // Made since the session began.
  uint64_t variants = 0, pipelines = 0, buffers = 0, bind_groups = 0;
  // Held now, and the most held at once, which includes staging.
  uint64_t weight_bytes = 0, activation_bytes = 0, peak_bytes = 0;
};

enum class Listing : uint8_t { ir, plan, wgsl };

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
  // Runs the model, timing each kernel.
  Task<std::vector<KernelProfile>> profile(Feeds feeds);
  // Runs the model, and shows what one stage of the compiler made of it.
  Task<std::string> inspect(Feeds feeds, Listing listing);
  // Runs the model up to the first kernel whose result is wrong for the inputs that it really had.
  Task<Audit> audit(Feeds feeds);
  Stats stats() const;

 private:
  struct State;
  explicit Session(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace weft::runtime

#pragma once

#include "ops/lowering/index_checks.h"
#include "runtime/collector.h"
#include "runtime/stage_value.h"

namespace weft::runtime {

// What the GPU found of one stage's indices.
struct IndexReport {
  Tensor words;  // On the host once they have been read.
  std::shared_ptr<const ops::IndexChecks::List> checks;
  std::vector<int64_t> symbols;
  bool has_run_returned = false, was_thrown = false;
};

using IndexReports = std::vector<std::shared_ptr<IndexReport>>;

// Reads the reports, in one trip if any is unread, and throws the first fault.
Task<> examine(IndexReports reports);

// The work that a session has submitted and not waited for, and the reports that will come of it.
class Backlog {
 public:
  explicit Backlog(Device& device) : device_(device) {}

  const IndexReports& reports() const { return reports_; }

  // A run's results are as doubtful as its feeds.
  void begin_run(const StageValues& arguments);
  // Submits a stage's last dispatches. If the stage waits for results, all reports come back with them.
  Task<> finish_stage(Collector& collector, std::span<const Dispatch> dispatches, const Replay* replay,
                      std::shared_ptr<IndexReport> report);
  // Reports are left for later only if the run's results stay on the GPU, and then only until the next run ends.
  Task<> end_run(bool leaves_results_on_gpu);
  void abandon_run(bool is_device_at_fault);
  // Tells it that someone else has waited for all but the latest few runs.
  void note_wait() { runs_ = written_bytes_ = 0; }
  // Waits for the GPU.
  Task<> drain();

 private:
  Device& device_;
  IndexReports reports_;
  uint64_t runs_ = 0, written_bytes_ = 0;
};

}  // namespace weft::runtime

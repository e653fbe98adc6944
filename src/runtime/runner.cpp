#include "runtime/runner.h"

#include <algorithm>

namespace weft::runtime {

Task<StageValues> Runner::run(Call call) {
  resources.stats().dispatches = 0;
  const Arenas::Lease lease = variants.lease_arenas();
  Meanwhile meanwhile = [this] { return background.advance_in_run(); };
  Executor executor(variants, resources, backlog, call.abort, call.observer, call.allocate_outer, meanwhile);
  const bool stays_on_gpu = std::ranges::any_of(call.destinations, is_on_gpu) &&
                            std::ranges::count(call.destinations, Destination::host) == 0;
  background.begin_run();
  backlog.begin_run(call.arguments);
  try {
    StageValues results = co_await executor.run_graph(*call.entry, std::move(call.arguments), call.destinations);
    if (call.sequel) co_await call.sequel(executor, results);
    co_await backlog.end_run(stays_on_gpu);
    variants.end_run();
    if (meanwhile) co_await meanwhile();
    background.end_run();
    check_abort(call.abort);
    co_return results;
  } catch (const Error& error) {
    backlog.abandon_run(error.kind() == ErrorKind::device);
    if (error.kind() == ErrorKind::device) {
      background.clear();
      variants.clear();
    }
    throw;
  }
}

}  // namespace weft::runtime

#include "cli/commands.h"
#include "cli/feeds.h"
#include "cli/inspect/auditor.h"
#include "cli/io.h"
#include "cli/open.h"

namespace weft::cli {

Task<ExitCode> compare_command(Host& host, const Options& options) {
  const auto session = co_await open_session(host, options);
  const inspect::Audit audit = co_await inspect::audit(*session, make_feeds(session->inputs(), options));
  if (!audit.first_fault) {
    show("{} compared, none wrong", audit.right_tensors);
    co_return kSuccess;
  }
  const inspect::Audit::Fault& fault = *audit.first_fault;
  show("The first wrong tensor is the {} of kernel {} ({}), after {} right", fault.kernel.result, fault.place,
       fault.kernel.kind, audit.right_tensors);
  show("  nodes: {}", join(fault.kernel.nodes, ", ", quote));
  show("  {} of {} elements differ; at [{}] the GPU has {} and the CPU {}", fault.wrong_elements, fault.elements,
       join(fault.first_index, ", "), fault.got, fault.expected);
  co_return kMismatchOrWillNotRun;
}

}  // namespace weft::cli

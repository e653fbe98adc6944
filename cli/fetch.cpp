#include "cli/commands.h"
#include "cli/io.h"
#include "cli/open.h"

namespace weft::cli {

Task<ExitCode> fetch_command(Host& host, const Options& options) {
  const std::shared_ptr<onnx::Files> files = co_await open_model(host, options.model);
  show("{}", files->name());
  co_return kSuccess;
}

}  // namespace weft::cli

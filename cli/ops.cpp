#include "cli/commands.h"
#include "cli/io.h"
#include "cli/json.h"

namespace weft::cli {

Task<ExitCode> ops_command(Host& /*host*/, const Options& options) {
  const std::vector<ops::OperatorName> operators = ops::supported_operators();
  if (options.json) {
    show("{}", to_json(operators));
    co_return kSuccess;
  }
  for (const auto& [domain, type, since] : operators) {
    show("{:<14} {:<34} from opset {}", domain.empty() ? "ai.onnx" : domain, type, since);
  }
  show("{} operators", operators.size());
  co_return kSuccess;
}

}  // namespace weft::cli

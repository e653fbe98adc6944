#include "cli/commands.h"
#include "cli/describe.h"
#include "cli/feeds.h"
#include "cli/inspect/listing.h"
#include "cli/io.h"
#include "cli/open.h"
#include "onnx/tensors.h"
#include "ops/lowering/table.h"

namespace weft::cli {
namespace {

void show_values(std::string_view heading, const std::vector<onnx::ValueInfo>& values) {
  show("{}:", heading);
  for (const onnx::ValueInfo& value : values) show("  {}: {}", printable(value.name), describe(value));
}

void show_contents(const onnx::Model& model) {
  std::map<std::string, int> counts;
  for (const onnx::Node& node : model.graph.nodes) {
    ++counts[node.domain.empty() ? node.type : node.domain + "." + node.type];
  }
  show("nodes:");
  for (const auto& [type, count] : counts) show("  {}: {}", printable(type), count);

  uint64_t bytes = 0;
  for (const onnx::Weight& weight : model.weights) bytes += onnx::size_in_bytes(weight);
  for (const auto& [name, initializer] : model.initializers) {
    if (const auto* tensor = std::get_if<ir::HostTensor>(&initializer)) bytes += tensor->bytes().size();
  }
  show("weights: {}", format_bytes(bytes));
}

// Needs no device, and works on models that cannot run.
Task<> show_model(Host& host, const Options& options) {
  const auto files = co_await open_model(host, options.model);
  const onnx::Model model = co_await onnx::read_model(*files);
  show_values("inputs", model.graph.inputs);
  show_values("outputs", model.graph.outputs);
  show_contents(model);
  try {
    ops::check_operators(model);
  } catch (const Error& error) {
    show("{}", error.what());
  }
}

Task<> show_stage(Host& host, const Options& options) {
  using enum inspect::Listing;
  const std::map<std::string, inspect::Listing> listings = {
      {"ir", ir}, {"plan", plan}, {"schedules", schedules}, {"wgsl", wgsl}};
  const auto session = co_await open_session(host, options);
  show_values("inputs", session->inputs());
  show_values("outputs", session->outputs());
  const std::string text =
      co_await inspect::list(*session, make_feeds(session->inputs(), options), listings.at(options.stage));
  show("\n{}", text);
}

}  // namespace

Task<ExitCode> inspect_command(Host& host, const Options& options) {
  const auto show_it = options.stage.empty() ? show_model : show_stage;
  co_await show_it(host, options);
  co_return kSuccess;
}

}  // namespace weft::cli

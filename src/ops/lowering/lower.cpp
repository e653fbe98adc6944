#include "ops/lowering/lower.h"

#include <tuple>

#include "ops/lowering/lowerer.h"

namespace weft::ops {

bool Stage::operator<(const Stage& other) const {
  return std::tie(graph, first_node, answers, names) <
         std::tie(other.graph, other.first_node, other.answers, other.names);
}

Stage entry_stage(const onnx::Graph& graph, const std::vector<std::string>& captures) {
  Stage stage{.graph = &graph};
  for (const onnx::ValueInfo& input : graph.inputs) stage.names.push_back(input.name);
  stage.names.insert(stage.names.end(), captures.begin(), captures.end());
  return stage;
}

Task<LoweredStage> lower(const onnx::Model& model, const Stage& stage, const Arguments& arguments,
                         LowerOptions options) {
  auto symbols = std::make_unique<Symbols>();
  for (bool is_first_attempt = true;; is_first_attempt = false) {
    LoweredStage result{.symbols = std::move(symbols), .graph = std::make_unique<Graph>()};
    Lowerer lowerer(model, stage, result, options.on_node_error);
    co_await lowerer.run(arguments, options);
    result.signature.definitions = result.symbols->definitions();
    if (!is_first_attempt || !result.symbols->found_aliases()) co_return result;
    symbols = std::move(result.symbols);
    symbols->restart();
  }
}

}  // namespace weft::ops

#include "assessor/hints.h"

#include <algorithm>

#include "ir/evaluate.h"

namespace weft::assessor {
namespace {

constexpr int64_t kUsualLength = 128;
constexpr int64_t kUsualIterations = 16;
// A trip count above this stands for "until the condition fails".
constexpr int64_t kMostIterations = 4096;

const ir::Node* skip_conversions(const ir::Node* node) {
  while (node->op == ir::Op::reshape || is_call_of(node, ir::Fn::cast)) node = node->inputs[0];
  return node;
}

// If the value counts true flags, how many flags there are.
std::optional<int64_t> flags_counted(const ir::Node* node, std::span<const int64_t> symbols) {
  node = skip_conversions(node);
  if (node->op != ir::Op::reduce || node->reduction() != ir::Reduction::sum) return std::nullopt;
  const ir::Node* flags = node->inputs[0];
  const bool is_cast = is_call_of(flags, ir::Fn::cast);
  if (!is_cast || flags->inputs[0]->dtype != ir::DType::boolean) return std::nullopt;
  return flags->size().evaluate(symbols);
}

using Elements = std::vector<std::optional<int64_t>>;

// A shape often joins sizes that the host knows with one that the GPU computes. PyTorch then replaces each -1 in it.
Elements known_elements(const ir::Node* node, std::span<const int64_t> symbols, int depth = 0) {
  constexpr int kDeepest = 4;
  node = skip_conversions(node);
  const int64_t size = node->size().evaluate(symbols);
  Elements elements;
  if (node->op == ir::Op::concat && node->rank() == 1) {
    for (const ir::Node* part : node->inputs)
      std::ranges::copy(known_elements(part, symbols, depth), std::back_inserter(elements));
    return elements;
  }
  const auto is_whole = [](const ir::Node* x) { return !ir::is_float(x->dtype); };
  const bool is_computed = node->op == ir::Op::elementwise && depth < kDeepest &&
                           std::cmp_less_equal(size, ir::kMaxRank) && node->rank() == 1 &&
                           std::ranges::all_of(node->inputs, is_whole);
  if (node->op == ir::Op::view && node->inputs[0]->size() == ir::Dim(1))
    return Elements(static_cast<size_t>(size), known_elements(node->inputs[0], symbols, depth)[0]);
  if (!is_computed && node->op != ir::Op::constant && node->op != ir::Op::sizes)
    return Elements(static_cast<size_t>(size));

  elements.assign(static_cast<size_t>(size), 0);
  std::vector<ir::HostTensor> operands;
  for (const ir::Node* input : node->inputs) {
    ir::HostTensor& operand = operands.emplace_back(input->dtype, ir::Extents{size});
    for (size_t i = 0; const std::optional<int64_t>& element : known_elements(input, symbols, depth + 1)) {
      operand.set_integer(static_cast<int64_t>(i), element.value_or(1));
      if (!element) elements[i].reset();
      ++i;
    }
  }
  const ir::HostTensor result = ir::evaluate_node(*node, operands, {.symbols = symbols});
  for (int64_t i = 0; std::optional<int64_t>& element : elements) {
    if (element) element = result.integer(i);
    ++i;
  }
  return elements;
}

std::optional<int64_t> on_host(const ir::Bundle<runtime::StageValue>& operand) {
  if (operand.items.size() != 1 || !operand.tensor().tensor.host) return std::nullopt;
  const ir::HostTensor& value = *operand.tensor().tensor.host;
  return value.size() == 1 ? std::optional(value.integer(0)) : std::nullopt;
}

bool can_end_early(const onnx::Graph& body, const onnx::Model& model) {
  std::string condition = body.outputs[0].name;
  for (auto node = body.nodes.rbegin(); node != body.nodes.rend(); ++node) {
    if (node->type == "Identity" && node->inputs.size() == 1 && node->outputs == std::vector{condition})
      condition = node->inputs[0];
  }
  if (const auto constant = model.initializers.find(condition); constant != model.initializers.end()) {
    const auto* value = std::get_if<ir::HostTensor>(&constant->second);
    return value == nullptr || value->size() != 1 || value->integer(0) == 0;
  }
  return condition != body.inputs[1].name;
}

}  // namespace

int64_t Hints::supply(const onnx::Node& node, const std::string& meaning, int64_t fallback, int64_t most) {
  const std::string& label = model_.node_labels[node.number];
  auto given = options_.hints.find(label);
  if (given == options_.hints.end() && meaning == "length") given = options_.hints.find(kEveryLength);
  const bool is_given = given != options_.hints.end();
  const int64_t value = std::min(is_given ? given->second : fallback, most);
  used_[node.number] = {label, node.type, meaning, value, is_given};
  return value;
}

ir::HostTensor Hints::read(const onnx::Node& node, const runtime::Replay& replay, const ir::HostTensor& computed) {
  const ir::Node* source = replay.variant().stage.results.back().tensor().node();
  const Elements known = known_elements(source, replay.symbols());
  const std::optional<int64_t> flags = flags_counted(source, replay.symbols());
  // A count is taken at its greatest, so that no real run needs more.
  const int64_t value = node.type == "If"                ? supply(node, "condition", 0, 1)
                        : flags                          ? supply(node, "count", *flags, *flags)
                        : ir::is_float(computed.dtype()) ? supply(node, "factor", 1)
                                                         : supply(node, "length", kUsualLength);
  std::vector<int64_t> elements;
  for (const std::optional<int64_t>& element : known) elements.push_back(element.value_or(value));
  return ir::HostTensor::from_integers(computed.dtype(), computed.shape(), elements);
}

int64_t Hints::iterations(const onnx::Node& node, const onnx::Graph& body,
                          std::span<const ir::Bundle<runtime::StageValue>> operands) {
  const std::optional<int64_t> trips = on_host(operands[0]);
  if (on_host(operands[1]) == 0) return 0;
  const bool is_bounded = trips && *trips <= kMostIterations;
  if (is_bounded && !can_end_early(body, model_)) return *trips;
  return supply(node, "iterations", is_bounded ? *trips : kUsualIterations, trips.value_or(INT64_MAX));
}

std::vector<Hint> Hints::used() const {
  std::vector<Hint> hints;
  for (const auto& [number, hint] : used_) hints.push_back(hint);
  return hints;
}

}  // namespace weft::assessor

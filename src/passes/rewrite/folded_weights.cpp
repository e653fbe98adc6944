#include "passes/rewrite/folded_weights.h"

#include <algorithm>

#include "ir/index.h"
#include "passes/copy.h"

namespace weft::passes {
namespace {

// A result that is kept takes memory for good, where one that is computed in each run shares it.
constexpr uint64_t kMaxBytesEach = 16U << 20U, kMaxBytes = 64U << 20U;

// Elementwise work on weights costs nothing, as its readers do it on the fly.
enum class Kind : uint8_t { read_directly, worth_folding, varying };

Kind own_kind(const Node& node) {
  if (!is_static(node) || node.op == Op::input || node.op == Op::sizes || node.op == Op::extremes) return Kind::varying;
  // Storing what is unpacked would undo the compression.
  if (node.op == Op::weight && bit_width(node.dtype) < 16 && node.dtype != DType::boolean) return Kind::varying;
  const bool is_light = node.op != Op::gather && node.role() <= OpTraits::Role::formula;
  return is_light ? Kind::read_directly : Kind::worth_folding;
}

}  // namespace

std::optional<uint32_t> FoldedWeights::slot_for(const Node* formula) {
  const auto place = static_cast<uint32_t>(std::ranges::find(formulas_, formula) - formulas_.begin());
  if (place < formulas_.size()) return kFirstSlot + place;
  const uint64_t bytes = byte_size(formula->dtype, formula->size().constant());
  if (formula->inputs.empty() || bytes_ + bytes > kMaxBytes) return std::nullopt;
  bytes_ += bytes;
  formulas_.push_back(formula);
  return kFirstSlot + place;
}

Nodes FoldedWeights::fold(const Nodes& roots) {
  const Nodes nodes = reachable(roots);
  std::vector<Kind> kinds(nodes.empty() ? 0 : nodes.back()->id + 1);
  Nodes found;
  for (const Node* node : nodes) {
    Kind& kind = kinds[node->id] = own_kind(*node);
    for (const Node* input : node->inputs) kind = std::max(kind, kinds[input->id]);
    if (kind != Kind::varying) continue;
    for (const Node* input : node->inputs) {
      if (kinds[input->id] != Kind::worth_folding) continue;
      while (is_view(*input) || is_widening_cast(input)) input = input->inputs[0];
      if (kinds[input->id] == Kind::worth_folding && std::ranges::count(found, input) == 0 &&
          byte_size(input->dtype, input->size().constant()) <= kMaxBytesEach)
        found.push_back(input);
    }
  }

  const Nodes formulas = copy_graph(found, graph_, [](const Node&, const CopyOf&) { return Value(); });
  std::unordered_map<const Node*, const Node*> weights;
  for (size_t i = 0; i < found.size(); ++i) {
    const std::optional<uint32_t> slot =
        std::ranges::count(roots, found[i]) == 0 ? slot_for(formulas[i]) : std::nullopt;
    if (!slot) continue;
    weights[found[i]] = found[i]->graph->add(
        {.op = Op::weight, .dtype = found[i]->dtype, .shape = found[i]->shape, .attributes = LeafId{*slot}});
  }
  return substitute(roots, weights);
}

}  // namespace weft::passes

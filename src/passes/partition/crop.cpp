#include "passes/partition/crop.h"

#include <algorithm>

#include "passes/layout/segments.h"

namespace weft::passes {

Crop::Crop(const Node* end, const Cut& cut, const Enters& enters) {
  // Inputs have smaller ids, so they are added ahead of the walk.
  for (auto at = needs_.emplace(end->id, Need{end, cut}).first;; --at) {
    Need& need = at->second;
    if (!need.is_crossed) need.inputs = cuts_of_inputs(*need.node, need.cut);
    if (need.inputs && !enters(need)) need.inputs.reset();
    if (need.inputs) visit_inputs(need);
    if (at == needs_.begin()) break;
  }
}

void Crop::visit_inputs(const Need& need) {
  const Nodes& inputs = need.node->inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::optional<Cut>& cut = (*need.inputs)[i];
    if (!cut || cut->length() == 0) continue;
    Need& source = needs_.try_emplace(inputs[i]->id, Need{inputs[i], *cut}).first->second;
    source.is_crossed |= !source.cut.is_parallel_to(*cut);
    source.cut.begin = std::min(source.cut.begin, cut->begin);
    source.cut.end = std::max(source.cut.end, cut->end);
    bool counts = need.is_private;
    for (size_t other = 0; other < inputs.size() && counts; ++other)
      counts = inputs[other] != inputs[i] || (other >= i && (*need.inputs)[other]);
    source.users += counts ? 1 : 0;
  }
}

const Crop::Need* Crop::find(const Node* node) const {
  const auto found = needs_.find(node->id);
  return found != needs_.end() && found->second.inputs ? &found->second : nullptr;
}

Value Crop::build(const CopyOf& copy_of) const {
  std::unordered_map<const Node*, Value> chunks;
  const auto chunk_of = [&](const Node* node, const std::optional<Cut>& cut) {
    if (!cut) return copy_of(node);
    if (cut->length() == 0) return Value();
    const Need* computed = find(node);
    return computed != nullptr ? take_chunk(chunks.at(node), *cut, cut->begin - computed->cut.begin)
                               : take_chunk(copy_of(node), *cut, uniform_start(cut->begin, cut->length()));
  };
  const Need& end = needs_.rbegin()->second;
  for (const auto& [id, need] : needs_) {
    if (!need.inputs) continue;
    std::vector<Value> inputs;
    for (const Node* input : need.node->inputs) inputs.push_back(chunk_of(input, (*need.inputs)[inputs.size()]));
    std::ranges::find_if(inputs, [](Value x) { return static_cast<bool>(x); })->graph().set_origin(need.node->origin);
    chunks[need.node] = compute_chunk(*need.node, need.cut, *need.inputs, inputs);
  }
  return chunk_of(end.node, end.cut);
}

Value compute_in_chunks(const Chunking& chunking, const std::function<bool(const Node*)>& is_kept,
                        const CopyOf& copy_of) {
  const auto& [end, axis, length, order] = chunking;
  const int64_t extent = end->shape[axis].constant();
  std::vector<Value> chunks;
  for (int64_t begin = 0; begin < extent; begin += length) {
    const Crop crop(end, {axis, begin, std::min(begin + length, extent)},
                    [&](const Crop::Need& need) { return need.node == chunking.end || !is_kept(need.node); });
    chunks.push_back(chunk(permute(crop.build(copy_of), order)));
  }
  const Axes inverse = inverse_of(order);
  return permute(assemble(chunks, inverse[axis]), inverse);
}

}  // namespace weft::passes

#include "assessor/decoder.h"

#include <algorithm>

#include "onnx/state.h"

namespace weft::assessor {
namespace {

bool has(const std::string& name, std::string_view word) { return name.find(word) != std::string::npos; }

}  // namespace

std::optional<Decoder> Decoder::recognise(const onnx::Graph& graph) {
  const auto is_declared = [](const onnx::ValueInfo& input) { return input.shape && input.dtype; };
  if (!std::ranges::all_of(graph.inputs, is_declared)) return std::nullopt;
  Decoder decoder;
  for (const onnx::State& state : onnx::find_states(graph)) {
    decoder.caches[graph.inputs[state.input].name] = graph.outputs[state.output].name;
    if (state.window > 0) decoder.windows[graph.inputs[state.input].name] = state.window;
  }

  std::set<Length> found;
  for (const onnx::ValueInfo& input : graph.inputs) {
    for (size_t axis = 1; axis < input.shape->size(); ++axis) {
      const onnx::Dimension& dim = (*input.shape)[axis];
      const Length length = dim.size < 0 ? decoder.length_of(input, axis) : Length::none;
      found.insert(length);
      if (length != Length::none && !dim.name.empty()) decoder.named_lengths.emplace(dim.name, length);
    }
  }
  const bool has_past = found.contains(Length::past) || !decoder.windows.empty();
  return has_past && found.contains(Length::tokens) ? std::optional(decoder) : std::nullopt;
}

Decoder::Length Decoder::length_of(const onnx::ValueInfo& input, size_t axis) const {
  const size_t rank = input.shape->size();
  const std::string& name = (*input.shape)[axis].name;
  if (axis == 0 || has(input.name, "encoder") || windows.contains(input.name)) return Length::none;
  if (caches.contains(input.name)) return axis + 2 == rank && !has(name, "batch") ? Length::past : Length::none;
  if (is_mask(input)) return axis + 1 == rank ? Length::total : axis + 2 == rank ? Length::tokens : Length::none;
  if (has(input.name, "ids") ? axis + 1 == rank : has(input.name, "embeds") && axis == 1) return Length::tokens;
  const auto named = named_lengths.find(name);
  return named == named_lengths.end() ? Length::none : named->second;
}

}  // namespace weft::assessor

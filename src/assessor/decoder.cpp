#include "assessor/decoder.h"

#include <algorithm>

namespace weft::assessor {
namespace {

bool has(const std::string& name, std::string_view word) { return name.find(word) != std::string::npos; }

std::string present_of(std::string input) {
  for (const std::string_view past : {"past_key_values", "past"}) {
    if (const size_t at = input.find(past); at != std::string::npos) return input.replace(at, past.size(), "present");
  }
  return "";
}

}  // namespace

std::optional<Decoder> Decoder::recognise(const onnx::Graph& graph) {
  std::set<std::string> outputs;
  for (const onnx::ValueInfo& output : graph.outputs) outputs.insert(output.name);
  Decoder decoder;
  for (const onnx::ValueInfo& input : graph.inputs) {
    if (!input.shape || !input.dtype) return std::nullopt;
    // A cache of the encoder's keys does not grow.
    if (outputs.contains(present_of(input.name)) && !has(input.name, "encoder"))
      decoder.caches[input.name] = present_of(input.name);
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
  return found.contains(Length::past) && found.contains(Length::tokens) ? std::optional(decoder) : std::nullopt;
}

Decoder::Length Decoder::length_of(const onnx::ValueInfo& input, size_t axis) const {
  const size_t rank = input.shape->size();
  const std::string& name = (*input.shape)[axis].name;
  if (axis == 0 || has(input.name, "encoder")) return Length::none;
  if (caches.contains(input.name)) return axis + 2 == rank && !has(name, "batch") ? Length::past : Length::none;
  if (has(input.name, "mask"))
    return axis + 1 == rank ? Length::total : axis + 2 == rank ? Length::tokens : Length::none;
  if (has(input.name, "ids") ? axis + 1 == rank : has(input.name, "embeds") && axis == 1) return Length::tokens;
  const auto named = named_lengths.find(name);
  return named == named_lengths.end() ? Length::none : named->second;
}

}  // namespace weft::assessor

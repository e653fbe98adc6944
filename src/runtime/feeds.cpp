#include "runtime/feeds.h"

#include <algorithm>

namespace weft::runtime {
namespace {

std::string describe(const onnx::ValueInfo& info) {
  const auto show = [](const onnx::Dimension& dim) {
    return dim.size >= 0 ? std::to_string(dim.size) : dim.name.empty() ? "?" : dim.name;
  };
  const std::string tensor = format("{}{}", info.dtype ? name(*info.dtype) : "a tensor",
                                    info.shape ? "[" + join(*info.shape, ", ", show) + "]" : "");
  return info.kind == ir::BundleKind::sequence ? "a sequence of " + tensor : tensor;
}

bool has_declared_shape(const onnx::ValueInfo& info, const Tensor& tensor) {
  // Exports declare the shape of a sequence's first tensor, whatever the others are.
  if (!info.shape || info.kind == ir::BundleKind::sequence) return true;
  // ORT allows it, and every wrapper of Silero VAD feeds its sample rate so.
  if (info.shape->empty()) return ir::element_count(tensor.shape) == 1;
  return std::equal(info.shape->begin(), info.shape->end(), tensor.shape.begin(), tensor.shape.end(),
                    [](const onnx::Dimension& dim, int64_t size) { return dim.size < 0 || dim.size == size; });
}

void check(const onnx::ValueInfo& info, const Tensor& tensor, const Device& device) {
  const bool has_type = info.dtype.value_or(tensor.dtype) == tensor.dtype;
  if (!has_type || !has_declared_shape(info, tensor)) {
    fail(ErrorKind::bad_input, "the input {} is {}, but the model takes {}; {}", quote(info.name),
         ir::describe(tensor.dtype, tensor.shape), describe(info),
         has_type ? "give it that shape" : "convert it to that type");
  }
  if (!tensor.gpu && !tensor.host && !tensor.outer)
    fail(ErrorKind::bad_input, "the input {} has no data", quote(info.name));
  if (tensor.gpu &&
      (tensor.gpu->device().get() != &device || (!tensor.cache && tensor.gpu->size() < tensor.byte_size()))) {
    fail(ErrorKind::bad_input, "the GPU buffer of the input {} is too small, or belongs to another device",
         quote(info.name));
  }
}

// A batch, an empty cache, a text, a small colour image.
int64_t guess_size(const onnx::Dimension& dim, size_t axis, size_t rank, const std::set<std::string>& empty,
                   int64_t batch, int64_t length) {
  if (dim.size >= 0) return dim.size;
  if (axis == 0 && rank > 1) return batch;
  if (empty.contains(dim.name)) return 0;
  return rank < 4 ? length : axis == 1 ? 3 : 224;
}

}  // namespace

InputTable::InputTable(const std::vector<onnx::ValueInfo>& inputs) : inputs_(inputs) {
  for (const onnx::ValueInfo& info : inputs) {
    names_.insert(info.name);
    std::shared_ptr<ops::Provenance> provenance;
    if (info.shape && info.kind == ir::BundleKind::tensor) {
      provenance = std::make_shared<ops::Provenance>();
      for (const onnx::Dimension& dim : *info.shape)
        provenance->dims.push_back(dim.size >= 0 ? "" : dim_name(info, provenance->dims.size()));
    }
    provenances_.push_back(std::move(provenance));
  }
}

StageValues InputTable::accept(Feeds feeds, const Device& device) const {
  for (const auto& feed : feeds) {
    if (names_.contains(feed.first)) continue;
    fail(ErrorKind::bad_input, "the model has no input {}; its inputs are {}", quote(feed.first),
         inputs_.empty() ? "none" : join(inputs_, ", ", [](const onnx::ValueInfo& info) { return quote(info.name); }));
  }
  StageValues values(inputs_.size());
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const onnx::ValueInfo& info = inputs_[i];
    Datum& given = feeds[info.name];
    if (given.kind == ir::BundleKind::none && !info.optional)
      fail(ErrorKind::bad_input, "the input {} is missing; give it as {}", quote(info.name), describe(info));
    if (given.kind != ir::BundleKind::none && given.kind != info.kind)
      fail(ErrorKind::bad_input, "the input {} must be {}", quote(info.name), describe(info));
    values[i].kind = given.kind;
    for (Tensor& tensor : given.items) values[i].items.push_back(accept(i, std::move(tensor), device));
  }
  return values;
}

StageValue InputTable::accept(size_t input, Tensor tensor, const Device& device) const {
  check(inputs_[input], tensor, device);
  const auto& provenance = provenances_[input];
  const bool has_declared_rank = provenance && provenance->dims.size() == tensor.shape.size();
  return {std::move(tensor), has_declared_rank ? provenance : nullptr};
}

std::optional<StageValues> InputTable::guess(const std::vector<onnx::State>& states, int64_t batch,
                                             int64_t length) const {
  // Small inputs get data, as in a real call, so that what the host can compute does not break the plan.
  constexpr double kMaxGuessedElements = 1 << 18;
  std::set<std::string> empty;
  for (const onnx::State& state : states) {
    if (state.grows && inputs_[state.input].shape) empty.insert(inputs_[state.input].shape->end()[-2].name);
  }
  empty.erase("");
  StageValues values;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const onnx::ValueInfo& info = inputs_[i];
    if (!provenances_[i] || !info.dtype || info.optional) return std::nullopt;
    Tensor tensor(*info.dtype, {}, nullptr);
    double elements = 1;
    for (const onnx::Dimension& dim : *info.shape)
      elements *= static_cast<double>(
          tensor.shape.emplace_back(guess_size(dim, tensor.shape.size(), info.shape->size(), empty, batch, length)));
    if (elements <= kMaxGuessedElements) tensor.host = ir::HostTensor(tensor.dtype, tensor.shape);
    values.emplace_back(StageValue{tensor, provenances_[i]});
  }
  return values;
}

}  // namespace weft::runtime

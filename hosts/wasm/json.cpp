#include "json.h"

namespace weft::wasm {
namespace {

Json value_json(const onnx::ValueInfo& value) {
  const bool is_tensor = value.kind == ir::BundleKind::tensor && value.dtype;
  Json json = Json::object({{"name", value.name}, {"isTensor", is_tensor}});
  if (!is_tensor) return json;
  const auto size_or_name = [](const onnx::Dimension& dim) { return dim.size >= 0 ? Json(dim.size) : Json(dim.name); };
  json.add("type", ir::name(*value.dtype));
  return json.add("shape", Json::array(value.shape.value_or(std::vector<onnx::Dimension>()), size_or_name));
}

}  // namespace

Json values_json(const runtime::Session& session) {
  return Json::object(
      {{"inputs", Json::array(session.inputs(), value_json)}, {"outputs", Json::array(session.outputs(), value_json)}});
}

Json to_json(const std::vector<inspect::KernelProfile>& kernels) {
  return Json::array(kernels, [](const inspect::KernelProfile& kernel) {
    return Json::object({{"kind", kernel.kind},
                         {"result", kernel.result},
                         {"nodes", Json::array(kernel.nodes)},
                         {"milliseconds", kernel.milliseconds},
                         {"flops", kernel.flops},
                         {"bytes", kernel.bytes}});
  });
}

Json to_json(const WeftStats& stats) {
  return Json::object({{"dispatches", stats.dispatches},
                       {"variants", stats.plans},
                       {"pipelines", stats.pipelines},
                       {"buffers", stats.buffers},
                       {"bindGroups", stats.bind_groups},
                       {"weightBytes", stats.weight_bytes},
                       {"activationBytes", stats.activation_bytes},
                       {"peakBytes", stats.peak_bytes}});
}

}  // namespace weft::wasm

#include "json.h"

namespace weft::wasm {
namespace {

template <class Range, class Show>
std::string list(const Range& items, Show show) {
  return "[" + join(items, ",", show) + "]";
}

std::string dimension_json(const onnx::Dimension& dimension) {
  return dimension.size >= 0 ? format("{}", dimension.size) : quote(dimension.name);
}

std::string value_json(const onnx::ValueInfo& value) {
  if (value.kind != ir::BundleKind::tensor || !value.dtype) {
    return format(R"({{"name":{},"isTensor":false}})", quote(value.name));
  }
  return format(R"({{"name":{},"isTensor":true,"type":{},"shape":{}}})", quote(value.name),
                quote(ir::name(*value.dtype)), value.shape ? list(*value.shape, dimension_json) : "[]");
}

std::string kernel_json(const runtime::KernelProfile& kernel) {
  return format(R"({{"kind":{},"result":{},"nodes":{},"milliseconds":{},"flops":{},"bytes":{}}})", quote(kernel.kind),
                quote(kernel.result), list(kernel.nodes, quote), kernel.milliseconds, kernel.flops, kernel.bytes);
}

}  // namespace

std::string to_json(const std::vector<onnx::ValueInfo>& values) { return list(values, value_json); }

std::string to_json(const std::vector<runtime::KernelProfile>& kernels) { return list(kernels, kernel_json); }

std::string to_json(const runtime::Stats& stats) {
  return format(R"({{"dispatches":{},"variants":{},"pipelines":{},"buffers":{},"bindGroups":{},)"
                R"("weightBytes":{},"activationBytes":{},"peakBytes":{}}})",
                stats.dispatches, stats.variants, stats.pipelines, stats.buffers, stats.bind_groups, stats.weight_bytes,
                stats.activation_bytes, stats.peak_bytes);
}

}  // namespace weft::wasm

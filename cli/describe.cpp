#include "cli/describe.h"

#include "cli/io.h"

namespace weft::cli {

std::string describe(const onnx::ValueInfo& value) {
  const auto describe_dimension = [](const onnx::Dimension& dimension) -> std::string {
    if (dimension.size >= 0) return std::to_string(dimension.size);
    return dimension.name.empty() ? "?" : printable(dimension.name);
  };
  std::string text = value.optional ? "optional " : "";
  if (value.kind == ir::BundleKind::sequence) text += "sequence of ";
  text += value.dtype ? ir::name(*value.dtype) : "unknown";
  return text + "[" + (value.shape ? join(*value.shape, ", ", describe_dimension) : "...") + "]";
}

std::string describe(const runtime::DeviceInfo& device) {
  return format("{} on {}{}", device.name, device.backend,
                device.software ? ", a software renderer: far slower than a GPU" : "");
}

std::string describe_element(const ir::HostTensor& tensor, int64_t index) {
  switch (ir::category(tensor.dtype())) {
    case ir::Category::floating:
      return format("{:.7g}", tensor.real(index));
    case ir::Category::signed_integer:
      return std::to_string(tensor.integer(index));
    case ir::Category::unsigned_integer:
      return std::to_string(tensor.bits(index));
    case ir::Category::boolean:
      return tensor.bits(index) != 0 ? "true" : "false";
    case ir::Category::encoded:
      break;
  }
  return format("{:#04x}", tensor.bits(index));
}

std::vector<std::string> feature_names(const runtime::DeviceInfo& device) {
  std::vector<std::string> names;
  if (device.target.shader_f16) names.emplace_back("shader-f16");
  if (device.target.max_subgroup_size > 0) names.emplace_back("subgroups");
  if (!device.target.subgroup_matrices.empty()) names.emplace_back("subgroup-matrix");
  if (device.timestamps) names.emplace_back("timestamp-query");
  return names;
}

}  // namespace weft::cli

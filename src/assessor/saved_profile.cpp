// Apart from profiles.cpp, so that the npm package does not link a JSON library.
#include <nlohmann/json.hpp>

#include "assessor/profiles.h"
#include "runtime/device/choose_adapter.h"

namespace weft::assessor {
namespace {

using Json = nlohmann::json;

runtime::DeviceInfo device_from(const Json& json) {
  runtime::DeviceInfo device{json.value("name", "the profile"), json.value("vendor", ""), json.value("backend", "")};
  ir::Target& target = device.target;
  target.model = ir::DeviceModel::of_vendor(device.vendor);
  const std::vector<std::string> features = json.value("features", std::vector<std::string>());
  target.shader_f16 = std::ranges::count(features, "shader-f16") > 0;
  target.min_subgroup_size = json.value("min_subgroup_size", 0U);
  target.max_subgroup_size = json.value("max_subgroup_size", 0U);
  const auto type_named = [](const std::string& name) { return ir::dtype_named(name).value_or(ir::DType::f32); };
  for (const Json& matrix : json.value("subgroup_matrices", Json::array())) {
    target.subgroup_matrices.push_back({type_named(matrix.at("component")), type_named(matrix.at("result")),
                                        matrix.at("m"), matrix.at("n"), matrix.at("k"), matrix.value("typed", false)});
  }
  const Json& limits = json.at("limits");
  target.limits = {limits.at("max_buffer_size"),     limits.at("max_binding_size"),
                   limits.at("max_storage_buffers"), limits.at("max_workgroup_memory"),
                   limits.at("max_invocations"),     limits.at("max_workgroups_per_dimension")};
  return device;
}

}  // namespace

Profile saved_profile(std::string_view text, const std::string& path, const std::string& adapter) {
  std::vector<runtime::DeviceInfo> devices;
  try {
    const Json json = Json::parse(text);
    for (const Json& device : json.is_array() ? json : Json::array({json})) devices.push_back(device_from(device));
  } catch (const Json::exception& error) {
    fail(ErrorKind::bad_input, "cannot read {}: {}; save the output of 'weft devices --json'", quote(path),
         error.what());
  }
  if (devices.empty()) fail(ErrorKind::bad_input, "{} lists no device", quote(path));
  return {devices[runtime::choose_adapter(devices, adapter)]};
}

}  // namespace weft::assessor

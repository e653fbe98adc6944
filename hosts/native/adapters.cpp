#include "native/adapters.h"

#include <algorithm>
#include <cstdlib>

#include "native/wgpu_device.h"

namespace weft::native {
namespace {

// Older lavapipe silently ends loops after 65,535 iterations.
constexpr long kOldestLavapipe = 26;

struct Vendor {
  uint32_t pci_id;
  const char* name;
  uint32_t min_subgroup_size, max_subgroup_size;
};

// wgpu-native does not report subgroup sizes. The last row holds for any device.
constexpr Vendor kVendors[] = {
    {0x10de, "nvidia", 32, 32}, {0x1002, "amd", 32, 64},   {0x8086, "intel", 8, 32},     {0x106b, "apple", 32, 32},
    {0x13b5, "arm", 4, 128},    {0x10005, "mesa", 4, 128}, {0x5143, "qualcomm", 4, 128}, {0, "unknown", 4, 128},
};

struct Adapter {
  Owned<WGPUAdapter> handle;
  WGPUAdapterType type;
  Vendor vendor;
  std::string driver;
  runtime::DeviceInfo info;
};

const char* backend_name(WGPUBackendType backend) {
  return backend == WGPUBackendType_Metal ? "metal" : backend == WGPUBackendType_D3D12 ? "d3d12" : "vulkan";
}

Adapter describe(WGPUAdapter handle) {
  WGPUAdapterInfo info{};
  wgpuAdapterGetInfo(handle, &info);
  const Vendor& vendor = *std::find_if(std::begin(kVendors), std::end(kVendors) - 1,
                                       [&](const Vendor& known) { return known.pci_id == info.vendorID; });
  Adapter adapter{own(handle),
                  info.adapterType,
                  vendor,
                  to_string(info.description),
                  {.name = to_string(info.device),
                   .vendor = vendor.name,
                   .backend = backend_name(info.backendType),
                   .software = info.adapterType == WGPUAdapterType_CPU,
                   .target = {.model = ir::DeviceModel::of_vendor(vendor.name)}}};
  wgpuAdapterInfoFreeMembers(info);
  return adapter;
}

bool is_old_lavapipe(const Adapter& adapter) {
  constexpr std::string_view kMesa = "Mesa ";
  return adapter.info.name.starts_with("llvmpipe") && adapter.driver.starts_with(kMesa) &&
         std::strtol(adapter.driver.c_str() + kMesa.size(), nullptr, 10) < kOldestLavapipe;
}

int rank(const Adapter& adapter) {
  return adapter.info.software ? 2 : adapter.type == WGPUAdapterType_DiscreteGPU ? 0 : 1;
}

// OpenGL is left out: it would stand in silently for a missing Vulkan driver.
std::vector<Adapter> find_adapters() {
  const WGPUInstanceExtras extras{
      .chain = {.sType = static_cast<WGPUSType>(WGPUSType_InstanceExtras)},
      .backends = WGPUInstanceBackend_Vulkan | WGPUInstanceBackend_Metal | WGPUInstanceBackend_DX12,
      .flags = WGPUInstanceFlag_DiscardHalLabels};
  const WGPUInstanceDescriptor descriptor{.nextInChain = &extras.chain};
  const auto instance = own(wgpuCreateInstance(&descriptor));
  if (!instance) return {};
  std::vector<WGPUAdapter> handles(wgpuInstanceEnumerateAdapters(instance.get(), nullptr, nullptr));
  wgpuInstanceEnumerateAdapters(instance.get(), nullptr, handles.data());

  std::vector<Adapter> adapters;
  for (WGPUAdapter handle : handles) adapters.push_back(describe(handle));
  std::erase_if(adapters, is_old_lavapipe);
  std::ranges::stable_sort(adapters, {}, rank);
  return adapters;
}

// Points the Vulkan loader at the lavapipe that this build was set up with. A choice of the user's takes precedence.
bool offer_software_driver() {
#ifdef WEFT_SOFTWARE_DRIVER
  return std::getenv("VK_ADD_DRIVER_FILES") == nullptr && setenv("VK_ADD_DRIVER_FILES", WEFT_SOFTWARE_DRIVER, 0) == 0;
#else
  return false;
#endif
}

// A software device has one subgroup size, which follows the CPU's vector width.
uint32_t measure_subgroup_size(runtime::Device& device) {
  const runtime::Access access = runtime::Access::read_write;
  const runtime::PipelineId pipeline = device.compile(
      "@group(0) @binding(0) var<storage, read_write> result: u32;\n"
      "@compute @workgroup_size(128) fn main(@builtin(subgroup_size) size: u32) { result = size; }",
      {&access, 1});
  device.settle().wait();
  const runtime::BufferRange result{device.create_buffer(4, runtime::BufferUsage::storage), 0, 4};
  const runtime::BufferRange staging{device.create_buffer(4, runtime::BufferUsage::readback), 0, 4};
  const runtime::Dispatch dispatch{pipeline, device.bind(pipeline, {&result, 1}), {1, 1}};
  const runtime::Copy copy{result, staging.buffer, 0};
  device.submit({&dispatch, 1}, {&copy, 1});
  uint32_t size = 0;
  auto* const destination = reinterpret_cast<std::byte*>(&size);
  device.read({&staging, 1}, {&destination, 1}).wait();
  device.release_bind_group(dispatch.bind_group);
  device.release_pipeline(pipeline);
  device.destroy_buffer(result.buffer);
  device.destroy_buffer(staging.buffer);
  return size;
}

}  // namespace

struct Adapters::State {
  std::vector<Adapter> adapters = find_adapters();
};

Adapters::Adapters() : state_(std::make_unique<State>()) {
  if (state_->adapters.empty() && offer_software_driver()) state_->adapters = find_adapters();
}

Adapters::~Adapters() = default;

std::vector<runtime::DeviceInfo> Adapters::list() const {
  std::vector<runtime::DeviceInfo> infos;
  for (const Adapter& adapter : state_->adapters) infos.push_back(adapter.info);
  return infos;
}

std::shared_ptr<runtime::Device> Adapters::open(size_t index, bool default_limits) const {
  const Adapter& adapter = state_->adapters.at(index);
  const auto device = std::make_shared<WgpuDevice>(adapter.handle.get(), adapter.info, default_limits);
  if (device->has_subgroups() && adapter.info.software) {
    const uint32_t size = measure_subgroup_size(*device);
    device->set_subgroup_sizes(size, size);
  } else if (device->has_subgroups()) {
    device->set_subgroup_sizes(adapter.vendor.min_subgroup_size, adapter.vendor.max_subgroup_size);
  }
  return device;
}

}  // namespace weft::native

#include "native/adapters.h"

#include <algorithm>
#include <cstdlib>

#include "native/wgpu_device.h"

#ifdef WEFT_SOFTWARE_DRIVER
#include <dlfcn.h>
#endif

namespace weft::native {
namespace {

// Older lavapipe silently ends loops after 65,535 iterations.
constexpr long kOldestLavapipe = 26;

struct Adapter {
  std::shared_ptr<wgpu::Adapter> handle;
  wgpu::AdapterKind kind;
  std::string driver;
  runtime::DeviceInfo info;
};

const char* vendor_name(uint32_t pci_id) {
  constexpr std::pair<uint32_t, const char*> kVendors[] = {{0x10de, "nvidia"},  {0x1002, "amd"}, {0x8086, "intel"},
                                                           {0x106b, "apple"},   {0x13b5, "arm"}, {0x10005, "mesa"},
                                                           {0x5143, "qualcomm"}};
  for (const auto& [id, name] : kVendors) {
    if (id == pci_id) return name;
  }
  return "unknown";
}

void add_adapter(void* adapters, wgpu::Adapter* handle, const wgpu::AdapterInfo* found) {
  constexpr const char* kBackends[] = {"vulkan", "metal", "d3d12"};
  const char* vendor = vendor_name(found->vendor);
  static_cast<std::vector<Adapter>*>(adapters)->push_back({{handle, wgpu::weft_wgpu_free_adapter},
                                                           found->kind,
                                                           found->driver.str(),
                                                           {.name = found->name.str(),
                                                            .vendor = vendor,
                                                            .backend = kBackends[static_cast<size_t>(found->backend)],
                                                            .software = found->kind == wgpu::AdapterKind::software,
                                                            .target = {.min_subgroup_size = found->min_subgroup_size,
                                                                       .max_subgroup_size = found->max_subgroup_size,
                                                                       .model = ir::DeviceModel::of_vendor(vendor)}}});
}

bool is_old_lavapipe(const Adapter& adapter) {
  constexpr std::string_view kMesa = "Mesa ";
  return adapter.info.name.starts_with("llvmpipe") && adapter.driver.starts_with(kMesa) &&
         std::strtol(adapter.driver.c_str() + kMesa.size(), nullptr, 10) < kOldestLavapipe;
}

std::vector<Adapter> find_adapters(void* extra_driver) {
  std::vector<Adapter> adapters;
  wgpu::weft_wgpu_find_adapters(extra_driver, &adapters, add_adapter);
  std::erase_if(adapters, is_old_lavapipe);
  std::ranges::stable_sort(adapters, {}, &Adapter::kind);
  return adapters;
}

// The entry point of the lavapipe that this build was set up with, unless the user has chosen the drivers.
void* software_driver() {
#ifdef WEFT_SOFTWARE_DRIVER
  if (std::getenv("VK_DRIVER_FILES") != nullptr || std::getenv("VK_ICD_FILENAMES") != nullptr) return nullptr;
  // Once it is loaded, wgpu gets this loader too. The machine may have none.
  dlopen(WEFT_VULKAN_LOADER, RTLD_NOW);
  if (void* library = dlopen(WEFT_SOFTWARE_DRIVER, RTLD_NOW)) return dlsym(library, "vk_icdGetInstanceProcAddr");
#endif
  return nullptr;
}

}  // namespace

struct Adapters::State {
  std::vector<Adapter> adapters = find_adapters(nullptr);
};

Adapters::Adapters() : state_(std::make_unique<State>()) {
  if (!state_->adapters.empty()) return;
  if (void* driver = software_driver()) state_->adapters = find_adapters(driver);
}

Adapters::~Adapters() = default;

std::vector<runtime::DeviceInfo> Adapters::list() const {
  std::vector<runtime::DeviceInfo> infos;
  for (const Adapter& adapter : state_->adapters) infos.push_back(adapter.info);
  return infos;
}

std::shared_ptr<runtime::Device> Adapters::open(size_t index, bool default_limits) const {
  const Adapter& adapter = state_->adapters.at(index);
  return std::make_shared<WgpuDevice>(adapter.handle.get(), adapter.info, default_limits);
}

}  // namespace weft::native

// The objects through which ONNX Runtime calls a plugin: a factory, a provider for each session, and a kernel for each
// region.
#include <map>

#include "base/text.h"
#include "ort/device_memory.h"
#include "ort/region_session.h"
#include "ort/regions.h"

namespace weft::ort {
namespace {

constexpr const char* kName = "WeftExecutionProvider";

// Sessions share an open adapter. Null if there is none.
std::shared_ptr<WeftDevice> shared_device(const std::string& adapter) {
  static std::mutex mutex;
  static std::map<std::string, std::weak_ptr<WeftDevice>> open;
  const std::scoped_lock lock(mutex);
  std::shared_ptr<WeftDevice> device = open[adapter].lock();
  WeftDevice* opened = nullptr;
  if (!device && weft_device_open(adapter.c_str(), false, &opened) == WEFT_OK) device.reset(opened, weft_device_free);
  open[adapter] = device;
  return device;
}

Settings settings_of(Ort::ConstSessionOptions options) {
  const auto option = [&](const char* name, const char* fallback) {
    return options.GetConfigEntryOrDefault(format("ep.weftexecutionprovider.{}", name).c_str(), fallback);
  };
  const std::string budget = option("memory_budget", "0"), f16_products = option("f16_products", "0");
  if (budget.empty() || budget.find_first_not_of("0123456789") != std::string::npos)
    throw Ort::Exception(format("memory_budget cannot be {}; give it in bytes", quote(budget)), ORT_INVALID_ARGUMENT);
  return {option("adapter", ""), std::stod(budget), f16_products == "1" || f16_products == "True"};
}

struct Kernel : OrtNodeComputeInfo {
  Kernel(Ort::ConstGraph graph, Ort::ConstNode fused, const WeftDevice* device, const Settings& settings)
      : OrtNodeComputeInfo{.ort_version_supported = ORT_API_VERSION},
        session({graph.GetNodes(), fused.GetInputs(), fused.GetOutputs()}, graph.GetOperatorSets(), device, settings) {
    CreateState = [](OrtNodeComputeInfo* self, OrtNodeComputeContext*, void** state) -> OrtStatus* {
      *state = self;
      return nullptr;
    };
    Compute = [](OrtNodeComputeInfo* self, void*, OrtKernelContext* context) {
      return attempt([&] { static_cast<Kernel*>(self)->session.run(Ort::KernelContext(context)); });
    };
    ReleaseState = [](OrtNodeComputeInfo*, void*) {};
  }

  RegionSession session;
};

class Provider : public OrtEp {
 public:
  Provider(Settings settings, const OrtLogger* logger)
      : OrtEp{.ort_version_supported = ORT_API_VERSION}, settings_(std::move(settings)), logger_(logger) {
    if (!device_ && !settings_.adapter.empty()) throw Ort::Exception(weft_error_message(), ORT_INVALID_ARGUMENT);
    if (!device_) warn(weft_error_message());
    GetName = [](const OrtEp*) noexcept { return kName; };
    GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* support) noexcept {
      return attempt([&] { static_cast<Provider*>(self)->claim(Ort::ConstGraph(graph), support); });
    };
    Compile = [](OrtEp* self, const OrtGraph** graphs, const OrtNode** fused, size_t count,
                 OrtNodeComputeInfo** kernels, OrtNode**) noexcept {
      return attempt([&] { static_cast<Provider*>(self)->compile({graphs, count}, fused, kernels); });
    };
    // When Weft has the whole graph, only a run's own feeds are copied to it, and those outlast the run.
    OnRunStart = [](OrtEp* self, const OrtRunOptions*) noexcept -> OrtStatus* {
      if (static_cast<Provider*>(self)->has_whole_graph_) begin_borrowing();
      return nullptr;
    };
    OnRunEnd = [](OrtEp*, const OrtRunOptions*, bool) noexcept { return attempt(return_borrowed); };
    ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** kernels, size_t count) noexcept {
      for (OrtNodeComputeInfo* kernel : std::span(kernels, count)) delete static_cast<Kernel*>(kernel);
    };
  }

 private:
  void warn(const std::string& cause) const {
    ORT_CXX_LOG(logger_, ORT_LOGGING_LEVEL_WARNING, format("Weft takes no part of this model: {}", cause).c_str());
  }

  // A subgraph is taken with its node, or not at all.
  void claim(Ort::ConstGraph graph, OrtEpGraphSupportInfo* support) {
    if (!device_ || graph.GetParentNode() != nullptr) return;
    std::vector<std::vector<Ort::ConstNode>> regions;
    try {
      regions = find_regions(graph);
    } catch (const std::exception& error) {
      warn(error.what());
    }
    has_whole_graph_ = regions.size() == 1 && regions[0].size() == graph.GetNodes().size();
    const OrtNodeFusionOptions options{.ort_version_supported = ORT_API_VERSION, .drop_constant_initializers = true};
    for (const std::vector<Ort::ConstNode>& region : regions) {
      const std::vector<const OrtNode*> nodes(region.begin(), region.end());
      Ort::ThrowOnError(
          Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(support, nodes.data(), nodes.size(), &options));
    }
  }

  void compile(std::span<const OrtGraph*> graphs, const OrtNode** fused, OrtNodeComputeInfo** kernels) const {
    std::vector<std::unique_ptr<Kernel>> made;
    for (size_t i = 0; i < graphs.size(); ++i)
      made.push_back(
          std::make_unique<Kernel>(Ort::ConstGraph(graphs[i]), Ort::ConstNode(fused[i]), device_.get(), settings_));
    for (size_t i = 0; i < graphs.size(); ++i) kernels[i] = made[i].release();
  }

  Settings settings_;
  Ort::Logger logger_;
  std::shared_ptr<WeftDevice> device_ = shared_device(settings_.adapter);
  bool has_whole_graph_ = false;
};

// The provider attaches to the CPU, which ONNX Runtime always lists. It may not see the GPUs that WebGPU does.
OrtStatus* offer_devices(OrtEpFactory* factory, const OrtHardwareDevice* const* devices, size_t count,
                         OrtEpDevice** offered, size_t room, size_t* offered_count) noexcept {
  *offered_count = 0;
  for (const OrtHardwareDevice* device : std::span(devices, count)) {
    if (room == 0 || Ort::GetApi().HardwareDevice_Type(device) != OrtHardwareDeviceType_CPU) continue;
    return attempt([&] {
      Ort::ThrowOnError(Ort::GetEpApi().CreateEpDevice(factory, device, nullptr, nullptr, offered));
      *offered_count = 1;
      Ort::ThrowOnError(Ort::GetEpApi().EpDevice_AddAllocatorInfo(*offered, device_memory_info()));
    });
  }
  return nullptr;
}

OrtEpFactory* new_factory() {
  auto* factory = new OrtEpFactory{.ort_version_supported = ORT_API_VERSION};
  factory->GetName = [](const OrtEpFactory*) noexcept { return kName; };
  factory->GetVendor = [](const OrtEpFactory*) noexcept { return "Weft"; };
  factory->GetVendorId = [](const OrtEpFactory*) noexcept { return 0U; };
  factory->GetVersion = [](const OrtEpFactory*) noexcept { return WEFT_VERSION; };
  factory->GetSupportedDevices = offer_devices;
  factory->CreateEp = [](OrtEpFactory*, const OrtHardwareDevice* const*, const OrtKeyValuePairs* const*, size_t,
                         const OrtSessionOptions* options, const OrtLogger* logger, OrtEp** provider) noexcept {
    return attempt([&] {
      *provider = std::make_unique<Provider>(settings_of(Ort::ConstSessionOptions(options)), logger).release();
    });
  };
  factory->ReleaseEp = [](OrtEpFactory*, OrtEp* provider) noexcept { delete static_cast<Provider*>(provider); };
  factory->CreateAllocator = [](OrtEpFactory*, const OrtMemoryInfo*, const OrtKeyValuePairs*,
                                OrtAllocator** allocator) noexcept -> OrtStatus* {
    *allocator = device_allocator();
    return nullptr;
  };
  factory->ReleaseAllocator = [](OrtEpFactory*, OrtAllocator*) noexcept {};
  factory->CreateDataTransfer = [](OrtEpFactory*, OrtDataTransferImpl** transfer) noexcept -> OrtStatus* {
    *transfer = device_transfer();
    return nullptr;
  };
  factory->IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
  return factory;
}

}  // namespace
}  // namespace weft::ort

// NOLINTBEGIN(readability-identifier-naming): ONNX Runtime looks these two up.
extern "C" __attribute__((visibility("default"))) OrtStatus* CreateEpFactories(const char* /*name*/,
                                                                               const OrtApiBase* base,
                                                                               const OrtLogger* /*logger*/,
                                                                               OrtEpFactory** factories, size_t room,
                                                                               size_t* count) {
  const OrtApi* api = base->GetApi(ORT_API_VERSION);
  if (api == nullptr)
    return base->GetApi(1)->CreateStatus(ORT_FAIL, "Weft needs ONNX Runtime 1.24 or later; upgrade it");
  Ort::InitApi(api);
  *count = 0;
  if (room > 0) factories[(*count)++] = weft::ort::new_factory();
  return nullptr;
}

extern "C" __attribute__((visibility("default"))) OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
  delete factory;
  return nullptr;
}
// NOLINTEND(readability-identifier-naming)

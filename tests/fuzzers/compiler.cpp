// Compiles any bytes as a model, and runs it twice on the dry-run device, with two sizes for its free dimensions.
// Some are assessed instead.
#include "assessor/assess.h"
#include "onnx/memory_files.h"
#include "refusal.h"
#include "runtime/device/dry_run_device.h"
#include "runtime/session.h"

namespace weft::fuzz {
namespace {

constexpr uint64_t kMaxHostInputBytes = 1 << 16;
constexpr double kMaxAssessedElements = 1 << 24;

// A Loop waits for the device now and then, which ends the run here.
class ImpatientDevice : public runtime::DryRunDevice {
 public:
  using DryRunDevice::DryRunDevice;
  Task<> finish() override {
    *has_waited = true;
    co_return;
  }
  std::shared_ptr<std::atomic<bool>> has_waited = std::make_shared<std::atomic<bool>>(false);
};

// The size of the file picks the device, so that mutations visit all three.
ir::Target target_for(size_t file_size) {
  ir::Target target;
  if (file_size % 3 == 0) return target;
  target.shader_f16 = true;
  target.min_subgroup_size = target.max_subgroup_size = 32;
  target.limits.max_buffer_size = target.limits.max_binding_size = 1U << 31U;
  target.limits.max_workgroup_memory = 48 << 10;
  target.limits.max_invocations = 1024;
  if (file_size % 3 == 1) return target;
  target.subgroup_matrices = {{ir::DType::f16, ir::DType::f32, 16, 16, 16, file_size % 2 == 0}};
  return target;
}

runtime::Datum make_input(const onnx::ValueInfo& info, int64_t free_size,
                          const std::shared_ptr<runtime::Device>& device) {
  runtime::Tensor tensor(info.dtype.value_or(ir::DType::f32), {}, nullptr);
  for (const onnx::Dimension& dim : info.shape.value_or(std::vector<onnx::Dimension>(1)))
    tensor.shape.push_back(dim.size < 0 ? free_size : dim.size);
  if (tensor.byte_size() <= kMaxHostInputBytes) {
    tensor.host = ir::HostTensor(tensor.dtype, tensor.shape);
    for (int64_t i = 0; i < tensor.host->size(); ++i) tensor.host->set_integer(i, (i + free_size) % 3);
  } else if (tensor.byte_size() <= device->info().target.limits.max_buffer_size) {
    tensor.gpu = std::make_shared<runtime::Buffer>(device, tensor.byte_size(), runtime::BufferUsage::storage);
  }
  runtime::Datum datum(tensor);
  datum.kind = info.kind;
  return datum;
}

void compile_and_run(std::vector<std::byte> model) {
  const auto device = std::make_shared<ImpatientDevice>(target_for(model.size()));
  // Some sizes of file also get a budget, so that plans are chunked.
  const uint64_t budget = model.size() % 4 == 0 ? 2048U << (model.size() / 4 % 16) : 0;
  const auto files = std::make_shared<onnx::MemoryFiles>(std::move(model));
  const auto session = runtime::Session::create(device, files, {.memory_budget = budget, .warm_up = false}).wait();
  runtime::RunOptions options{.abort = device->has_waited};
  for (const onnx::ValueInfo& output : session->outputs()) options.keep_on_gpu.insert(output.name);
  for (const int64_t free_size : {4, 7}) {
    runtime::Feeds feeds;
    for (const onnx::ValueInfo& input : session->inputs()) feeds[input.name] = make_input(input, free_size, device);
    session->run(feeds, options).wait();
  }
}

void assess(std::vector<std::byte> model) {
  const assessor::Profile profile{{.target = target_for(model.size())}};
  const auto files = std::make_shared<onnx::MemoryFiles>(std::move(model));
  // ASan ends the process where a huge allocation would otherwise throw.
  const onnx::Model read = onnx::read_model(*files).wait();
  for (const onnx::ValueInfo& input : read.graph.inputs) {
    double elements = 1;
    for (const onnx::Dimension& dim : input.shape.value_or(std::vector<onnx::Dimension>()))
      elements *= dim.size < 0 ? 64 : static_cast<double>(dim.size);
    if (elements > kMaxAssessedElements) return;
  }
  assessor::assess({assessor::reader_of(files)}, profile, nullptr, {}).wait();
}

}  // namespace
}  // namespace weft::fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::byte* data, size_t size) {
  using namespace weft::fuzz;
  return allowing_refusal([&] { (size % 5 < 2 ? assess : compile_and_run)({data, data + size}); });
}

// A Scan whose body is compiled once, and run for each step on copies of that step's rows.
#include "runtime/executor.h"
#include "runtime/state/cache.h"
#include "runtime/state/handles.h"

namespace weft::runtime {
namespace {

// A tensor that a Scan reads or writes one step at a time. Each step is a whole number of words.
class Steps {
 public:
  Steps(const StageValue& whole, Resources& resources) : whole_(whole) {
    forget_elements(whole_);
    Tensor& tensor = whole_.items[0].tensor;
    if (tensor.gpu && !tensor.cache) return;
    tensor = {tensor.dtype, tensor.shape, resources.allocate_result(tensor.byte_size())};
    move(whole.tensor, ranges_of(tensor), resources.device());
  }

  // Room for as many steps as `like` has, each of them as `first` is.
  Steps(const Steps& like, const StageValue& first, Resources& resources) {
    Tensor tensor(first.tensor.dtype, first.tensor.shape, nullptr);
    tensor.shape.insert(tensor.shape.begin(), like.count());
    tensor.gpu = resources.allocate_result(tensor.byte_size());
    std::shared_ptr<ops::Provenance> provenance;
    if (first.provenance && like.whole().provenance) {
      provenance = std::make_shared<ops::Provenance>(ops::Provenance{first.provenance->dims});
      provenance->dims.insert(provenance->dims.begin(), like.whole().provenance->dims[0]);
    }
    whole_ = StageValue{std::move(tensor), std::move(provenance)};
  }

  const StageValue& whole() const { return whole_.tensor(); }
  int64_t count() const { return whole().tensor.shape[0]; }

  StageValue read(int64_t step, Resources& resources, std::vector<Copy>& copies) const {
    const BufferRange range = range_of(step);
    StageValue row{{whole().tensor.dtype, step_shape(), resources.allocate_result(range.size)}, nullptr};
    copies.push_back({range, row.tensor.gpu->id(), 0});
    if (const auto& provenance = whole().provenance)
      row.provenance =
          std::make_shared<ops::Provenance>(ops::Provenance{{provenance->dims.begin() + 1, provenance->dims.end()}});
    return row;
  }

  void write(int64_t step, const Tensor& row, Device& device) const {
    if (row.dtype != whole().tensor.dtype || row.shape != step_shape())
      invalid("a Scan's output changes its type or shape between steps; use a Loop with a sequence");
    move(row, {range_of(step)}, device);
  }

 private:
  static void move(const Tensor& from, const std::vector<BufferRange>& to, Device& device) {
    std::vector<Copy> copies;
    transfer(device, from, to, copies);
    if (!copies.empty()) device.submit({}, copies);
  }

  ir::Extents step_shape() const { return {whole().tensor.shape.begin() + 1, whole().tensor.shape.end()}; }

  BufferRange range_of(int64_t step) const {
    const uint64_t size = whole().tensor.byte_size() / count();
    return {whole().tensor.gpu->id(), step * size, size};
  }

  ir::Bundle<StageValue> whole_;
};

}  // namespace

Task<StageValues> Executor::run_scan(const ops::Stage& body, StageValues operands, size_t state_count) {
  std::vector<Steps> inputs, outputs;
  for (size_t i = state_count; i < body.graph->inputs.size(); ++i)
    inputs.emplace_back(operands[i].tensor(), resources_);
  const std::vector<Destination> destinations(body.graph->outputs.size(), Destination::gpu);
  for (int64_t step = 0; step < inputs[0].count(); ++step) {
    std::vector<Copy> copies;
    for (size_t i = 0; i < inputs.size(); ++i) operands[state_count + i] = inputs[i].read(step, resources_, copies);
    resources_.device().submit({}, copies);
    for (size_t i = 0; i < state_count; ++i) forget_elements(operands[i]);

    const StageValues results = co_await run_graph(body, operands, destinations);
    std::copy_n(results.begin(), state_count, operands.begin());
    for (size_t i = state_count; i < results.size(); ++i) {
      if (step == 0) outputs.emplace_back(inputs[0], results[i].tensor(), resources_);
      outputs[i - state_count].write(step, results[i].tensor().tensor, resources_.device());
    }
    if (step % kIterationsInFlight == kIterationsInFlight - 1) co_await backlog_.drain();
  }
  operands.resize(state_count);
  for (const Steps& output : outputs) operands.emplace_back(output.whole());
  co_return operands;
}

}  // namespace weft::runtime

#include "support/compiled_formula.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "cli/inspect/verify.h"
#include "ir/evaluate.h"
#include "runtime/device/forwarding_device.h"

namespace weft::test {
namespace {

using namespace ir;
using namespace runtime;

class RetargetedDevice : public ForwardingDevice {
 public:
  RetargetedDevice(std::shared_ptr<Device> real, const Target& target)
      : ForwardingDevice(std::move(real)), info_(inner()->info()) {
    info_.target = target;
  }

  const DeviceInfo& info() const override { return info_; }
  BufferId create_buffer(uint64_t size, BufferUsage usage) override {
    expect(size <= info_.target.limits.max_buffer_size, "buffers within the claimed limit");
    return inner()->create_buffer(size, usage);
  }
  BindGroupId bind(PipelineId pipeline, std::span<const BufferRange> bindings) override {
    for (const BufferRange& range : bindings)
      expect(range.size <= info_.target.limits.max_binding_size, "bindings within the claimed limit");
    return inner()->bind(pipeline, bindings);
  }

 private:
  DeviceInfo info_;
};

HostTensor read_back(Resources& resources, const std::vector<BufferRange>& segments, HostTensor data) {
  for_each_segment(segments, data.words().size(), [&](const BufferRange& range, uint64_t start) {
    const BufferRange staging{resources.readback(range.size).id(), 0, range.size};
    const Copy copy{range, staging.buffer, 0};
    std::byte* const destination = data.words().data() + start;
    resources.device().submit({}, std::span(&copy, 1));
    resources.device().read(std::span(&staging, 1), std::span(&destination, 1)).wait();
  });
  return data;
}

double relative_tolerance(DType precision) {
  return precision == DType::bf16 ? 3e-2 : precision == DType::f16 ? 5e-3 : precision == DType::f32 ? 2e-5 : 1e-12;
}

// Of the finite elements.
double root_mean_square(const HostTensor& x) {
  double squares = 0, count = 0;
  for (int64_t i = 0; i < x.size(); ++i) {
    if (!std::isfinite(x.real(i))) continue;
    squares += x.real(i) * x.real(i);
    ++count;
  }
  return std::sqrt(squares / std::max(count, 1.0));
}

}  // namespace

std::shared_ptr<Device> with_target(std::shared_ptr<Device> device, const Target& target) {
  return std::make_shared<RetargetedDevice>(std::move(device), target);
}

HostTensor random_tensor(DType type, const Extents& shape, uint32_t seed) {
  std::mt19937 random(seed);
  HostTensor tensor(type, shape);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const auto draw = static_cast<int64_t>(random() >> 8U);
    if (is_float(type)) tensor.set_real(i, std::ldexp(static_cast<double>(draw), -23) - 1);
    if (!is_float(type))
      tensor.set_integer(i, type == DType::boolean ? draw % 2 : draw % 19 - (is_signed(type) ? 9 : 0));
  }
  return tensor;
}

std::string difference(const HostTensor& actual, const HostTensor& expected, DType precision) {
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) {
    return format("{} is not {}", describe(actual.dtype(), actual.shape()),
                  describe(expected.dtype(), expected.shape()));
  }
  const double typical = root_mean_square(expected);
  for (int64_t i = 0; i < expected.size(); ++i) {
    const double got = actual.real(i);
    const double wanted = expected.real(i);
    const double tolerance =
        relative_tolerance(precision) * std::max(std::isinf(wanted) ? 0 : std::abs(wanted), typical);
    const bool is_close =
        is_float(actual.dtype()) && (std::abs(got - wanted) <= tolerance || (std::isnan(got) && std::isnan(wanted)));
    if (!is_close && actual.bits(i) != expected.bits(i))
      return format("element {} of {} is {}, not {}", i, describe(actual.dtype(), actual.shape()), got, wanted);
  }
  return "";
}

CompiledFormula::CompiledFormula(std::shared_ptr<Device> device, const Formula& formula, bool fuse,
                                 uint64_t max_activation_bytes)
    : resources_(std::move(device)), weights_(no_model_, nullptr, resources_, options_) {
  ops::LoweredStage stage{.symbols = std::make_unique<Symbols>(), .graph = std::make_unique<Graph>()};
  Leaves leaves(stage);
  for (const Value& result : formula(leaves)) {
    stage.results.emplace_back(result);
    written_.push_back(result.node());
  }
  std::optional<compiler::Budget> budget;
  if (max_activation_bytes != 0) {
    budget = {max_activation_bytes, [&, symbols = stage.symbols.get()](const compiler::Compiled& compiled) {
                const std::vector<uint64_t> bytes = plan::tensor_bytes(compiled.program, symbols->hints());
                return plan::lay_out(compiled.program, compiled.outputs, bytes, {}, resources_.target().limits).bytes();
              }};
  }
  replay_.emplace(Variant::compile(std::move(stage), resources_.target(), weights_.layouts(),
                                   {.fuse = fuse, .budget = budget, .after_pass = inspect::verify})
                      .wait(),
                  resources_, weights_, arenas_);
}

std::string CompiledFormula::kinds() const {
  return join(program().kernels, " ", [](const kernels::Kernel& kernel) { return kernel.kind; });
}

void CompiledFormula::reschedule(size_t step, const kernels::Schedule& schedule) {
  replay_->reschedule(step, schedule);
}

bool CompiledFormula::admits(const std::vector<int64_t>& symbols) const {
  const std::vector<Guard>& guards = replay_->variant().stage.signature.guards;
  return std::all_of(guards.begin(), guards.end(), [&](const Guard& guard) { return guard.holds(symbols); });
}

std::string CompiledFormula::difference(std::optional<std::vector<int64_t>> symbols) {
  replay_->resize(symbols.value_or(replay_->variant().stage.symbols->hints()));
  if (!admits(replay_->symbols())) return "the guards refuse these sizes";
  arenas_.clear();
  for (const uint64_t size : replay_->layout().arena_sizes) {
    arenas_.push_back(resources_.allocate_shared(size));
    // NaN in every float type, to expose reads of what nothing wrote.
    resources_.device().write(arenas_.back()->id(), 0, std::vector<std::byte>(size, std::byte{0xff}));
  }
  weights_.load(program(), nullptr).wait();
  resources_.settle().wait();
  replay_->bind();

  std::vector<HostTensor> inputs;
  DType precision = DType::f64;
  for (const Node* node : reachable(written_)) {
    if (is_float(node->dtype) && relative_tolerance(node->dtype) > relative_tolerance(precision))
      precision = node->dtype;
    if (node->op != Op::input) continue;
    inputs.resize(std::max<size_t>(inputs.size(), node->slot() + 1));
    inputs[node->slot()] = random_tensor(node->dtype, evaluate(node->shape, replay_->symbols()), node->slot());
  }
  for (kernels::TensorId id = 0; id < program().tensors.size(); ++id) {
    const Node* node = program().tensors[id].node;
    if (node != nullptr && node->op == Op::input)
      write_tensor(resources_.device(), replay_->segments(id), inputs[node->slot()]);
  }
  resources_.device().submit(replay_->dispatches(), {});

  const Bindings bindings{.symbols = replay_->symbols(), .inputs = inputs};
  const std::vector<HostTensor> expected = evaluate(written_, bindings);
  for (size_t i = 0; i < expected.size(); ++i) {
    const Variant::Result& result = replay_->variant().results[i].tensor();
    const HostTensor blank(result.node->dtype, evaluate(result.node->shape, replay_->symbols()));
    const HostTensor actual = result.tensor ? read_back(resources_, replay_->segments(*result.tensor), blank)
                                            : evaluate({result.node}, bindings)[0];
    if (const std::string found = test::difference(actual, expected[i], precision); !found.empty()) {
      return format("result {}: {}\n{}", i, found, to_string(written_));
    }
  }
  return "";
}

}  // namespace weft::test

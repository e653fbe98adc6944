#include "cli/inspect/auditor.h"

#include <algorithm>
#include <cmath>

#include "ir/evaluate.h"
#include "passes/layout/caches.h"
#include "runtime/executor.h"

namespace weft::inspect {
namespace {

using namespace ir;
using namespace runtime;

// What a kernel reads from memory, and what it computes from that, inputs first.
struct Work {
  Nodes sources, steps;
};

Work work_behind(const Node* root, const kernels::Program& program) {
  Work work{{}, {root}};
  passes::NodeSet seen;
  for (size_t i = 0; i < work.steps.size(); ++i) {
    for (const Node* input : work.steps[i]->inputs) {
      const bool is_read = program.stored.contains(input) && input->op != Op::constant;
      if (seen.insert(input).second) (is_read ? work.sources : work.steps).push_back(input);
    }
  }
  std::ranges::sort(work.steps, {}, &Node::id);
  return work;
}

HostTensor evaluate_steps(const Nodes& steps, std::unordered_map<const Node*, HostTensor> values,
                          std::span<const int64_t> symbols) {
  for (const Node* node : steps) {
    if (values.contains(node)) continue;
    std::vector<HostTensor> inputs;
    for (const Node* input : node->inputs) inputs.push_back(values.at(input));
    // A leaf that has no storage lies in a part of a concat that is never chosen.
    const bool is_unused = node->op == Op::input || node->op == Op::weight;
    values[node] = is_unused ? HostTensor(node->dtype, evaluate(node->shape, symbols))
                             : evaluate_node(*node, inputs, {.symbols = symbols});
  }
  return values.at(steps.back());
}

// The evaluator rounds every 16-bit step, and kernels round only what they store.
double relative_tolerance(const Nodes& steps) {
  const auto is_short_float = [](const Node* node) { return is_float(node->dtype) && bit_width(node->dtype) < 32; };
  return std::ranges::any_of(steps, is_short_float) ? 2e-2 : 1e-3;
}

// A sum's error follows the size of its terms, not its own. A median, unlike a mean, ignores the huge values of masks.
double typical_size(const HostTensor& x) {
  std::vector<double> sizes;
  for (int64_t i = 0; i < x.size(); ++i) {
    if (std::isfinite(x.real(i)) && x.real(i) != 0) sizes.push_back(std::abs(x.real(i)));
  }
  constexpr double kSizeOfAllZeros = 1e-2;
  if (sizes.empty()) return kSizeOfAllZeros;
  std::ranges::nth_element(sizes, sizes.begin() + std::ssize(sizes) / 2);
  return sizes[sizes.size() / 2];
}

std::string element_text(const HostTensor& x, int64_t i) {
  if (is_float(x.dtype())) return format("{}", static_cast<float>(x.real(i)));
  return is_signed(x.dtype()) ? format("{}", x.integer(i)) : format("{}", x.bits(i));
}

std::optional<Audit::Fault> find_fault(const HostTensor& got, const HostTensor& expected, double tolerance) {
  const double size = is_float(got.dtype()) ? typical_size(expected) : 0;
  const auto agrees = [&](int64_t i) {
    if (!is_float(got.dtype())) return got.bits(i) == expected.bits(i);
    const double a = got.real(i), b = expected.real(i);
    if (!std::isfinite(b)) return a == b || (std::isnan(a) && std::isnan(b));
    return std::abs(a - b) <= tolerance * (std::abs(b) + size);
  };
  int64_t count = 0, first = 0;
  for (int64_t i = 0; i < got.size(); ++i) {
    if (!agrees(i) && count++ == 0) first = i;
  }
  if (count == 0) return std::nullopt;
  Audit::Fault fault{0, {}, count, got.size(), got.shape(), element_text(got, first), element_text(expected, first)};
  for (auto extent = fault.first_index.rbegin(); extent != fault.first_index.rend(); ++extent) {
    first /= std::exchange(*extent, first % *extent);
  }
  return fault;
}

class Auditor {
 public:
  explicit Auditor(const onnx::Model& model) : model_(model) {}

  // The stage's inputs must be in place. Fails once it has found a fault, to end the run.
  Task<> run_stage(const Replay& replay);
  const Audit& result() const { return result_; }

 private:
  using Values = std::unordered_map<const Node*, HostTensor>;

  // In row-major order.
  static Task<HostTensor> read(const Replay& replay, const Node* node);
  // Leaves the GPU's value of one of the kernel's results in `values`.
  Task<> check(const Replay& replay, size_t kernel, const Node* root, Values& values);

  const onnx::Model& model_;
  Audit result_;
  uint64_t earlier_kernels_ = 0;
};

Task<HostTensor> Auditor::read(const Replay& replay, const Node* node) {
  const kernels::Program& program = replay.variant().program;
  const kernels::Storage& storage = program.storage_of(node);
  const Node* whole = storage.within ? program.tensors[storage.within->tensor].node : node;
  const kernels::Storage& home = program.storage_of(whole);
  Extents stored_shape;
  for (const int axis : home.order) stored_shape.push_back(home.shape[axis].evaluate(replay.symbols()));
  const HostTensor stored(node->dtype, stored_shape);

  const Buffer staging(replay.shared_device(), std::min<uint64_t>(stored.words().size(), segment_bytes(program.limits)),
                       BufferUsage::readback);
  std::vector<std::pair<BufferRange, uint64_t>> ranges;
  for_each_segment(replay.segments(program.stored.at(whole)), stored.words().size(),
                   [&](const BufferRange& range, uint64_t start) { ranges.emplace_back(range, start); });
  for (const auto& range : ranges) {
    const BufferRange staged{staging.id(), 0, range.first.size};
    const Copy copy{range.first, staging.id(), 0};
    std::byte* const destination = stored.words().data() + range.second;
    staging.device()->submit({}, std::span(&copy, 1));
    co_await staging.device()->read(std::span(&staged, 1), std::span(&destination, 1));
  }

  const View map{passes::inverse_of(home.order), std::vector<int64_t>(node->rank(), 1),
                 storage.within ? storage.within->start : Index(node->rank())};
  co_return evaluate_node({Op::view, node->dtype, node->shape, {whole}, map}, {stored}, {.symbols = replay.symbols()});
}

Task<> Auditor::check(const Replay& replay, size_t kernel, const Node* root, Values& values) {
  const kernels::Program& program = replay.variant().program;
  const Work work = work_behind(root, program);
  Values sources;
  for (const Node* source : work.sources) {
    if (source->op == Op::weight || source->op == Op::assemble || program.tensors[program.stored.at(source)].is_cache) {
      const HostTensor weight = co_await read(replay, source);
      sources[source] = weight;
    } else {
      sources[source] = values.at(source);
    }
  }
  const HostTensor got = co_await read(replay, root);
  values[root] = got;
  if (const passes::Extension cache = passes::extension_of(*root);
      cache.past != nullptr && program.storage_of(root).is_cache) {
    // The kernel only leaves the earlier entries where they are.
    const Node* earlier = cache.splice ? cache.splice->earlier : root->inputs[0];
    sources[earlier] = cache.splice ? got
                                    : evaluate_node(*slice(root, -2, 0, earlier->dim(-2)).node(), {got},
                                                    {.symbols = replay.symbols()});
  }
  const HostTensor expected = evaluate_steps(work.steps, std::move(sources), replay.symbols());
  result_.first_fault = find_fault(got, expected, relative_tolerance(work.steps));
  if (!result_.first_fault) {
    ++result_.right_tensors;
    co_return;
  }
  result_.first_fault->place = earlier_kernels_ + kernel;
  result_.first_fault->kernel = describe_kernel(replay, kernel, model_);
  fail(ErrorKind::aborted, "a tensor is wrong");
}

Task<> Auditor::run_stage(const Replay& replay) {
  const kernels::Program& program = replay.variant().program;
  std::unordered_map<const Node*, size_t> last_uses;
  for (size_t kernel = 0; kernel < program.kernels.size(); ++kernel) {
    for (const Node* result : program.results_of(program.kernels[kernel])) {
      for (const Node* source : work_behind(result, program).sources) last_uses[source] = kernel;
    }
  }
  // Activations are kept on the host, since their place on the GPU may be used again.
  Values values;
  for (const kernels::Storage& tensor : program.tensors) {
    if (tensor.node == nullptr || tensor.node->op != Op::input) continue;
    const HostTensor input = co_await read(replay, tensor.node);
    values[tensor.node] = input;
  }

  const std::vector<plan::Launch>& launches = replay.launches().launches;
  size_t next = 0;
  for (size_t kernel = 0; kernel < program.kernels.size(); ++kernel) {
    for (; next < launches.size() && launches[next].kernel == kernel; ++next) {
      replay.shared_device()->submit(replay.dispatches().subspan(next, 1), {});
    }
    const Node* root = program.kernels[kernel].root;
    const bool is_complete = kernel + 1 == program.kernels.size() || program.kernels[kernel + 1].root != root;
    for (const Node* result : program.results_of(program.kernels[kernel])) {
      if (is_complete && program.stored.contains(result)) co_await check(replay, kernel, result, values);
    }
    std::erase_if(values, [&](const auto& value) { return last_uses[value.first] <= kernel; });
  }
  earlier_kernels_ += program.kernels.size();
}

}  // namespace

Task<Audit> audit(Session& session, Feeds feeds) {
  Auditor auditor(session.model());
  const Observer observer{false, nullptr, [&](const Replay& replay) { return auditor.run_stage(replay); }};
  try {
    co_await session.observe(std::move(feeds), observer);
  } catch (const Error&) {
    if (!auditor.result().first_fault) throw;
  }
  co_return auditor.result();
}

}  // namespace weft::inspect

#include "inspect/profile.h"

#include <map>

#include "ir/evaluate.h"
#include "runtime/executor.h"

namespace weft::inspect {
namespace {

using namespace ir;

// How many elements of each stored node the results need, at most.
std::unordered_map<const Node*, int64_t> elements_read(const Nodes& results, const kernels::Program& program,
                                                       std::span<const int64_t> symbols) {
  const auto users_first = [](const Node* a, const Node* b) { return a->id > b->id; };
  std::map<const Node*, int64_t, decltype(users_first)> wanted;
  for (const Node* result : results) wanted[result] = INT64_MAX;
  std::unordered_map<const Node*, int64_t> read;
  for (const auto& [node, asked] : wanted) {
    const int64_t count = std::min(asked, node->size().evaluate(symbols));
    if (std::ranges::count(results, node) == 0 && program.stored.contains(node)) {
      read[node] = count;
      continue;
    }
    const bool only_picks = is_view(*node) || node->role() == OpTraits::Role::formula;
    for (const Node* input : node->inputs) wanted[input] += only_picks ? count : input->size().evaluate(symbols);
  }
  return read;
}

// The bytes that a kernel has to read and write: all of its tensors, or what it gathers or slices from them.
uint64_t traffic_of(const kernels::Kernel& kernel, const kernels::Program& program, std::span<const int64_t> symbols) {
  const std::unordered_map<const Node*, int64_t> read = elements_read(program.results_of(kernel), program, symbols);
  uint64_t bytes = 0;
  for (const kernels::Binding& binding : kernel.bindings) {
    if (binding.segment != 0) continue;
    const kernels::Storage& tensor = program.tensors[binding.tensor];
    const auto some = read.find(tensor.node);
    bytes += byte_size(tensor.dtype, some != read.end() ? some->second : tensor.size().evaluate(symbols));
  }
  return bytes;
}

}  // namespace

KernelProfile describe_kernel(const runtime::Replay& replay, size_t kernel, const onnx::Model& model) {
  const kernels::Program& program = replay.variant().program;
  const kernels::Kernel& own = program.kernels[kernel];
  KernelProfile entry{own.kind, describe(own.root->dtype, evaluate(own.root->shape, replay.symbols()))};
  entry.flops = static_cast<double>(own.flops.evaluate(replay.symbols()));
  entry.bytes = traffic_of(own, program, replay.symbols());
  std::set<uint32_t> origins;
  for (const Node* node : own.work) origins.insert(node->origin);
  for (const uint32_t origin : origins) {
    if (origin < model.node_labels.size()) entry.nodes.push_back(model.node_labels[origin]);
  }
  return entry;
}

Task<std::vector<KernelProfile>> profile(runtime::Session& session, runtime::Feeds feeds) {
  std::vector<KernelProfile> kernels;
  const auto add_stage = [&](const runtime::Replay& replay, const std::vector<double>& milliseconds) {
    const size_t first = kernels.size();
    for (size_t i = 0; i < replay.variant().program.kernels.size(); ++i)
      kernels.push_back(describe_kernel(replay, i, session.model()));
    for (size_t i = 0; i < milliseconds.size(); ++i)
      kernels[first + replay.launches().launches[i].kernel].milliseconds += milliseconds[i];
  };
  const runtime::Observer observer{true, add_stage};
  co_await session.observe(std::move(feeds), observer);
  co_return kernels;
}

}  // namespace weft::inspect

#include "runtime/reports.h"

#include "ir/evaluate.h"
#include "runtime/traffic.h"

namespace weft::runtime {
namespace {

std::string describe(const Replay& replay, const kernels::Binding& binding) {
  const ir::Node* node = replay.variant().program.tensors[binding.tensor].node;
  const std::string name = node != nullptr ? format("%{}", node->id) : format("scratch{}", binding.tensor);
  const std::vector<plan::Place>& places = replay.layout().places[binding.tensor];
  const bool is_cache = replay.variant().program.tensors[binding.tensor].is_cache;
  if (places.empty()) return format("{} ({})", name, is_cache ? "cache" : ir::name(node->op));
  return format("{} (arena {} + {})", name, places[binding.segment].arena, places[binding.segment].offset);
}

std::string plan_of(const Replay& replay, const onnx::Model& model) {
  const Variant& variant = replay.variant();
  std::string text;
  for (const ir::Guard& guard : variant.stage.signature.guards) {
    using Test = ir::Guard::Test;
    text += format("guard {} {} 0\n", to_string(guard.value),
                   guard.test == Test::zero      ? "=="
                   : guard.test == Test::nonzero ? "!="
                                                 : ">=");
  }
  text += format("arenas: {}\n", join(replay.layout().arena_sizes, ", ", format_bytes));
  const std::vector<KernelProfile> profile = profile_of(replay, {}, model);
  for (size_t i = 0; i < profile.size(); ++i) {
    const kernels::Kernel& kernel = variant.program.kernels[i];
    std::vector<std::string> reads, writes;
    for (const kernels::Binding& binding : kernel.bindings)
      (binding.is_written ? writes : reads).push_back(describe(replay, binding));
    text += format("{}: {} {}, {} workgroups\n  reads {}\n  writes {}\n  from {}\n", i, kernel.kind,
                   ir::describe(kernel.root->dtype, kernel.root->shape), to_string(kernel.workgroups),
                   join(reads, ", "), join(writes, ", "), join(profile[i].nodes, ", ", quote));
  }
  return text;
}

std::string shaders_of(const kernels::Program& program) {
  std::unordered_map<std::string_view, size_t> first_uses;
  std::string text;
  for (size_t i = 0; i < program.kernels.size(); ++i) {
    const kernels::Kernel& kernel = program.kernels[i];
    const size_t first = first_uses.try_emplace(kernel.wgsl, i).first->second;
    text += format("// Kernel {}: {}", i, kernel.kind) +
            (first == i ? "\n" + kernel.wgsl + "\n" : format(", as kernel {}\n\n", first));
  }
  return text;
}

}  // namespace

std::vector<KernelProfile> profile_of(const Replay& replay, const std::vector<double>& milliseconds,
                                      const onnx::Model& model) {
  const kernels::Program& program = replay.variant().program;
  std::vector<KernelProfile> profile;
  for (const kernels::Kernel& kernel : program.kernels) {
    KernelProfile& entry = profile.emplace_back();
    entry.kind = kernel.kind;
    entry.result = ir::describe(kernel.root->dtype, ir::evaluate(kernel.root->shape, replay.symbols()));
    entry.flops = static_cast<double>(kernel.flops.evaluate(replay.symbols()));
    for (const uint32_t origin : kernel.origins) {
      if (origin < model.node_labels.size()) entry.nodes.push_back(model.node_labels[origin]);
    }
    entry.bytes = traffic_of(kernel, program, replay.symbols());
  }
  for (size_t i = 0; i < milliseconds.size(); ++i)
    profile[replay.launches().launches[i].kernel].milliseconds += milliseconds[i];
  return profile;
}

std::string listing_of(const Replay& replay, Listing listing, const onnx::Model& model) {
  if (listing == Listing::ir) return ir::to_string(replay.variant().roots);
  return listing == Listing::plan ? plan_of(replay, model) : shaders_of(replay.variant().program);
}

}  // namespace weft::runtime

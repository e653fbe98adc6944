#include "cli/inspect/listing.h"

#include <set>

#include "inspect/profile.h"
#include "runtime/executor.h"

namespace weft::inspect {
namespace {

using runtime::Replay, runtime::Variant;

std::string describe(const Replay& replay, const kernels::Binding& binding) {
  const ir::Node* node = replay.variant().program.tensors[binding.tensor].node;
  const std::string name = node != nullptr ? format("%{}", node->id) : format("scratch{}", binding.tensor);
  const std::vector<plan::Place>& places = replay.layout().places[binding.tensor];
  const bool is_cache = replay.variant().program.tensors[binding.tensor].is_cache;
  if (places.empty()) return format("{} ({})", name, is_cache ? "cache" : traits(node->op).name);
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
  for (size_t i = 0; i < variant.program.kernels.size(); ++i) {
    const kernels::Kernel& kernel = variant.program.kernels[i];
    std::vector<std::string> reads, writes;
    for (const kernels::Binding& binding : kernel.bindings)
      (binding.is_written ? writes : reads).push_back(describe(replay, binding));
    text += format("{}: {} {}, {} workgroups\n  reads {}\n  writes {}\n  from {}\n", i, kernel.kind,
                   ir::describe(kernel.root->dtype, kernel.root->shape), to_string(kernel.workgroups),
                   join(reads, ", "), join(writes, ", "), join(describe_kernel(replay, i, model).nodes, ", ", quote));
  }
  return text;
}

std::string shaders_of(const kernels::Program& program) {
  std::unordered_map<std::string_view, size_t> first_uses;
  std::string text;
  for (size_t i = 0; i < program.kernels.size(); ++i) {
    const kernels::Kernel& kernel = program.kernels[i];
    const size_t first = first_uses.try_emplace(*kernel.wgsl, i).first->second;
    text += format("// Kernel {}: {}", i, kernel.kind) +
            (first == i ? "\n" + *kernel.wgsl + "\n" : format(", as kernel {}\n\n", first));
  }
  return text;
}

// It takes a copy, since asking for candidates may add to the program.
std::string schedules_of(kernels::Program program) {
  std::string text;
  for (size_t i = 0; i < program.steps.size(); ++i) {
    const kernels::Step& step = program.steps[i];
    text += format("{}: {}\n", describe(step.group.root->dtype, step.group.root->shape), describe(step.schedule));
    const kernels::Schedules all = alternatives(program, i);
    for (size_t j = 0; all.size() > 1 && j < all.size(); ++j)
      text += format("  {:8.1f} us  {}\n", all[j].microseconds, describe(all[j]));
  }
  return text;
}

}  // namespace

Task<std::string> list(runtime::Session& session, runtime::Feeds feeds, Listing listing) {
  std::string text;
  std::set<const Replay*> listed;
  const auto add_stage = [&](const Replay& replay, const std::vector<double>& /*milliseconds*/) {
    if (!listed.insert(&replay).second) return;
    if (listed.size() > 1) text += format("\n// Stage {}\n", listed.size());
    if (listing == Listing::ir) text += ir::to_string(replay.variant().roots);
    if (listing == Listing::plan) text += plan_of(replay, session.model());
    if (listing == Listing::schedules) text += schedules_of(replay.variant().program);
    if (listing == Listing::wgsl) text += shaders_of(replay.variant().program);
  };
  const runtime::Observer observer{false, add_stage};
  co_await session.observe(std::move(feeds), observer);
  co_return text;
}

}  // namespace weft::inspect

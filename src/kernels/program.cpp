#include "kernels/program.h"

#include "ir/algebra/division_memo.h"
#include "kernels/repeats.h"
#include "passes/fuse/range_scalars.h"
#include "passes/refusal.h"

namespace weft::kernels {

Task<Program> generate(passes::Groups groups, const Nodes& outputs, const Target& target, passes::Precision precision,
                       Pauses* pauses) {
  constexpr uint32_t kExtremesBytes = 32;
  Program program{{target.limits}, target, std::move(precision)};
  if (std::ranges::any_of(groups, [](const Group& group) { return group.root->op == Op::extremes; })) {
    program.range_scalars = passes::find_range_scalars(reachable(outputs));
    program.target.limits.max_workgroup_memory -= kExtremesBytes;
  }

  const passes::RootLayouts layouts(groups, outputs);
  ShaderPool shaders;
  Repeats repeats;
  const auto add_step = [&](Group& group) {
    const TensorId result = group.root->op == Op::extremes ? 0 : layouts.add(group, program);
    if (group.root->op == Op::assemble) return;
    const Job job{group, result, program.steps.size(), program, shaders};
    Schedule schedule = repeats.emit(job);
    program.steps.push_back({std::move(group), result, std::move(schedule)});
  };
  passes::Refusals refusals;
  for (auto group = groups.begin(); group != groups.end();) {
    co_await pause(pauses);
    const DivisionMemo memo;  // It belongs to the thread, so it must not outlast a pause.
    do {
      refusals.attempt(group->root->origin, [&] { add_step(*group); });
    } while (++group != groups.end() && !is_due(pauses));
  }
  refusals.throw_if_any();
  co_await shaders.print(program.kernels, target, pauses);
  co_return program;
}

Schedules alternatives(Program& program, size_t step, bool asks_all) {
  const auto& [group, result, schedule] = program.steps[step];
  // The readers of extremes know how many workgroups wrote them.
  if (program.extremes.contains(group.root)) return {schedule};
  ShaderPool unused;
  return candidates_for({group, result, step, program, unused}, asks_all);
}

uint64_t tuning_key(Program& program, size_t step) {
  ShaderPool unused;
  return tuning_key({program.steps[step].group, program.steps[step].result, step, program, unused});
}

void reschedule(Program& program, size_t step, Schedule schedule) {
  std::vector<Kernel>& kernels = program.kernels;
  const size_t first_new = kernels.size();
  ShaderPool shaders;
  schedule.tier->emit({program.steps[step].group, program.steps[step].result, step, program, shaders}, schedule);
  shaders.print(kernels, program.target, nullptr).wait();
  program.steps[step].schedule = std::move(schedule);

  const auto old = std::ranges::equal_range(std::span(kernels).first(first_new), step, {}, &Kernel::step);
  for (const Kernel& kernel : old) {
    for (const Binding& binding : kernel.bindings) {
      Storage& tensor = program.tensors[binding.tensor];
      if (binding.is_written && tensor.node == nullptr) tensor.shape = {0};
    }
  }
  const auto first_old = kernels.begin() + (old.data() - kernels.data());
  kernels.erase(first_old, first_old + std::ssize(old));
  std::ranges::stable_sort(kernels, {}, &Kernel::step);
}

}  // namespace weft::kernels

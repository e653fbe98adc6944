#include "plan/launches.h"

#include <algorithm>
#include <cmath>

#include "base/math.h"

namespace weft::plan {
namespace {

constexpr size_t kUniformAlignmentWords = 64;
constexpr size_t kFirstSubmission = 8;
constexpr size_t kLongestSubmission = 64;
// Kernels that mostly move memory count as this much arithmetic for each workgroup.
constexpr double kLeastWorkgroupFlops = 1 << 16;

Work work_of(const kernels::Kernel& kernel, uint32_t workgroups, std::span<const int64_t> symbols,
             const ir::DeviceModel& device) {
  const auto busy_chains = static_cast<double>(device.busy_chains());
  const auto flops = static_cast<double>(kernel.flops.evaluate(symbols));
  const double chains = kernel.chains ? static_cast<double>(kernel.chains->evaluate(symbols)) : busy_chains;
  return {flops, std::max(flops, workgroups * kLeastWorkgroupFlops) * std::max(busy_chains / chains, 1.0)};
}

void add_launch(Launches& plan, uint32_t number, const kernels::Kernel& kernel, std::span<const int64_t> symbols,
                uint32_t first, uint32_t count, const ir::Limits& limits) {
  const size_t start = round_up(plan.uniforms.size(), kUniformAlignmentWords);
  plan.uniforms.resize(start);
  plan.uniforms.insert(plan.uniforms.end(), {first, first + count});
  for (const ir::Expr& size : kernel.uniforms) plan.uniforms.push_back(static_cast<uint32_t>(size.evaluate(symbols)));
  plan.uniforms.resize(round_up(plan.uniforms.size(), 4));
  if (kernel.chains) count = std::min(count, static_cast<uint32_t>(kernel.chains->evaluate(symbols)));
  const uint32_t lines = divide_up(count, limits.max_workgroups_per_dimension);
  plan.launches.push_back({number,
                           {divide_up(count, lines), lines},
                           static_cast<uint32_t>(start * 4),
                           static_cast<uint32_t>((plan.uniforms.size() - start) * 4)});
}

}  // namespace

Launches plan_launches(const kernels::Program& program, std::span<const int64_t> symbols, const ir::Limits& limits,
                       double submission_limit) {
  Launches plan;
  plan.submission_limit = submission_limit;
  size_t submitted = 0;
  double pending_cost = 0;
  for (uint32_t number = 0; number < program.kernels.size(); ++number) {
    const kernels::Kernel& kernel = program.kernels[number];
    const auto workgroups = static_cast<uint32_t>(kernel.workgroups.evaluate(symbols));
    if (workgroups == 0) continue;
    const auto [flops, cost] = work_of(kernel, workgroups, symbols, program.target.model);
    plan.work.flops += flops;
    plan.work.cost += cost;
    const auto per_launch = static_cast<uint32_t>(std::ceil(workgroups / std::ceil(cost / submission_limit)));
    for (uint32_t first = 0; first < workgroups; first += per_launch) {
      const uint32_t count = std::min(per_launch, workgroups - first);
      const double launch_cost = cost * count / workgroups;
      const size_t pending = plan.launches.size() - submitted;
      if (pending > 0 && (pending_cost + launch_cost > submission_limit ||
                          pending == std::min(kFirstSubmission + submitted, kLongestSubmission))) {
        submitted = plan.submission_ends.emplace_back(plan.launches.size());
        pending_cost = 0;
      }
      add_launch(plan, number, kernel, symbols, first, count, limits);
      pending_cost += launch_cost;
    }
  }
  plan.submission_ends.push_back(plan.launches.size());
  return plan;
}

}  // namespace weft::plan

#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <string_view>

#include "base/math.h"

namespace weft::ir {

// What a kernel's tile was measured to cost on the reference GPU, in microseconds.
struct TileCosts {
  double fixed, per_product, per_result, per_depth;
};

// What work costs on a GPU, and how much of it keeps one busy. Every choice of the compiler that only affects speed
// takes its figures from here. The defaults are those of NVIDIA's H100 and H200.
struct DeviceModel {
  // Most GPUs are in laptops and phones. A large one loses less to tiles made for those than they would to its own.
  static DeviceModel of_vendor(std::string_view vendor) {
    if (vendor == "nvidia") return {};
    const bool has_dots =
        vendor == "amd" || vendor == "intel" || vendor == "arm" || vendor == "qualcomm" || vendor == "mesa";
    return {.units = 16, .multiplies_bytes = has_dots};
  }

  int64_t units = 132;            // That run workgroups side by side.
  bool multiplies_bytes = true;   // Whether packed dot products are instructions. Apple's GPUs emulate them.
  bool multiplies_halves = true;  // Whether a word can be taken as two f16 for nothing.

  double dispatch_microseconds = 5;
  // What could be done in the time of a dispatch: elementwise steps, bytes of memory traffic, and multiply-adds.
  int64_t dispatch_steps = 1 << 20, dispatch_bytes = 1 << 22, dispatch_products = 1 << 26;
  double bytes_per_flop = 0.05;
  // The partial sums of a split-K product that one unit writes and reads back.
  double partials_per_microsecond = 2000;
  // The work above which literal sizes gain a kernel more than a shader of its own takes to compile.
  int64_t own_shader_flops = 3'000'000'000, own_matrix_shader_flops = 32'000'000'000;

  // The workgroups that give each unit about `waves` of them. More waves hide more latency.
  int64_t busy_workgroups(int64_t waves = 1) const {
    return waves * static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(units)));
  }
  // A kernel is bound either by the throughput of the busiest unit, or by the latency of a walk through the depth.
  double microseconds(const TileCosts& costs, int64_t workgroups, int64_t results_each, int64_t depth) const {
    const auto results = static_cast<double>(divide_up(workgroups, units) * results_each);
    const auto steps = static_cast<double>(depth);
    return costs.fixed + std::hypot(results * (costs.per_product * steps + costs.per_result), costs.per_depth * steps);
  }
  // A lone workgroup runs faster than one of many, so fewer of those that do a long sequence each fill the GPU.
  int64_t busy_chains() const { return divide_up(busy_workgroups(), 4); }
  int64_t busy_threads() const { return busy_workgroups(3) * 256; }
};

}  // namespace weft::ir

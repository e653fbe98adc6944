#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "ir/device_model.h"
#include "ir/dtype.h"

namespace weft::ir {

// The defaults are WebGPU's.
struct Limits {
  uint64_t max_buffer_size = 256ULL << 20U;
  uint64_t max_binding_size = 128ULL << 20U;
  uint32_t max_storage_buffers = 8;
  uint32_t max_workgroup_memory = 16U << 10U;
  uint32_t max_invocations = 256;
  uint32_t max_workgroups_per_dimension = 65535;
};

// A tensor larger than this is stored in segments of this size, each a binding of its own.
inline uint64_t segment_bytes(const Limits& limits) {
  return std::bit_floor(std::min({limits.max_buffer_size, limits.max_binding_size, uint64_t{1} << 31U}));
}

struct SubgroupMatrix {
  DType component, result;
  uint32_t m, n, k;
  // naga's cooperative matrices are loaded only from arrays of their own component type. Tint's take any array.
  bool is_typed = false;
};

// The schedules that won on a device, as kernels::describe gives them, by kernels::tuning_key.
using TunedSchedules = std::map<uint64_t, std::string>;

// All that compilation knows about a device: the limits and features that it was opened with.
struct Target {
  Limits limits;
  bool shader_f16 = false;
  uint32_t min_subgroup_size = 0, max_subgroup_size = 0;  // 0 without the subgroups feature.
  std::vector<SubgroupMatrix> subgroup_matrices;
  DeviceModel model{};
  const TunedSchedules* tuned = nullptr;
  std::string preferred_schedule{};  // A schedule whose description has these words wins wherever it applies.
  bool f16_products = false;         // Whether subgroup matrices may multiply any floats, rounded to f16.
  // Whether one invocation zeroes all of a workgroup's memory while the others wait, as WebKit and naga have it on
  // Metal and Direct3D.
  bool zeroes_serially = false;
  bool needs_bypasses = false;  // SwiftShader does: see wgsl/bypasses.h.
};

}  // namespace weft::ir

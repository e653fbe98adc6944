#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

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
};

// Which shader compiler reads the WGSL.
enum class Dialect : uint8_t { tint, naga };

// A row of kernels/tile_table.inc, which explains the fields.
struct Tile {
  std::string kernel;
  int64_t rows = 0, columns = 0, rows_each = 0, columns_each = 0, step = 0, unrolled = 0;
  double fixed = 0, per_product = 0, per_result = 0, per_depth = 0;
};

// The tiles to choose from on one class of device, and what they cost there.
struct TileTable {
  int64_t units = 0;
  std::vector<Tile> tiles;
};

// All that compilation knows about a device: the limits and features that it was opened with.
struct Target {
  Dialect dialect = Dialect::tint;
  Limits limits;
  bool shader_f16 = false;
  uint32_t min_subgroup_size = 0, max_subgroup_size = 0;  // 0 without the subgroups feature.
  std::vector<SubgroupMatrix> subgroup_matrices;
  std::optional<TileTable> tile_table;  // Else the default class's.
  bool f16_products = false;            // Whether subgroup matrices may multiply any floats, rounded to f16.
  // Whether one invocation zeroes all of a workgroup's memory while the others wait, as WebKit and naga have it on
  // Metal and Direct3D.
  bool zeroes_serially = false;
  bool needs_bypasses = false;  // SwiftShader does: see kernels/bypasses.h.
};

}  // namespace weft::ir

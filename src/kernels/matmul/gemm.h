#pragma once

#include "kernels/emit/hooks.h"

namespace weft::kernels {

// What the tiers for products have in common.

// A matmul or a convolution as a stack of matrix products. For a convolution, the left operand is its image by im2col.
struct Gemm {
  explicit Gemm(const Job& job);
  // Whether the right operand is stored column by column.
  bool is_by_column() const;
  // Whether the operands may be rounded to f16.
  bool is_half() const;

  const Job& job;
  Matrices left, right, result;
  kir::Type sums;  // Of one element.
};

// The sizes to choose a schedule for.
struct GemmSize {
  explicit GemmSize(const Job& job);
  int64_t workgroups(int64_t tile_rows, int64_t tile_columns) const {
    return batch * divide_up(rows, tile_rows) * divide_up(columns, tile_columns);
  }

  int64_t batch, rows, columns, depth;
  bool has_fixed_depth;
};

// Whether the group is one product and its epilogue.
inline bool is_plain_product(const Group& group) {
  return group.kind == Group::Kind::product && group.prologue.operand == nullptr && group.second_anchor == nullptr;
}

// Adds a schedule with the parameters TILE_ROWS, TILE_COLUMNS and STEP, and its split-K forms, which cut a long depth
// among SPLITS times as many workgroups for the price of a kernel that adds up their results.
void add_with_splits(Schedules& schedules, Schedule tile, const TileCosts& costs, const GemmSize& size,
                     const DeviceModel& device);

// How a kernel loads its operands: as quads of its sums' type, as octets of f16, or through hooks of its own.
enum class Operands : uint8_t { quads, halves, own };

struct GemmTile {
  int64_t rows, columns, threads, splits = 1;
  int64_t step = 0;  // If set, the kernel gets matmul_tiles.wgsl and matmul_fetch.wgsl, for tiles of this depth.
  Operands operands = Operands::quads;
};

// Defines the sizes and the hooks load_a, load_b and store, and finishes the kernel.
void finish_gemm(Shader& shader, const GemmTile& tile);

}  // namespace weft::kernels

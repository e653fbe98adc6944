#pragma once

#include <string>

#include "ir/expr.h"
#include "ir/target.h"

// Every choice of a kernel or tile size, by the costs in tile_table.inc. None affects results, beyond the order of
// sums.
namespace weft::kernels {

using Constants = std::vector<std::pair<const char*, int64_t>>;

struct MatmulSize {
  ir::Dim batch, rows, columns, depth;
  bool is_stored_by_column;  // Of the right operand.
};

// A handwritten kernel and its parameters.
struct Tiling {
  const char* kernel;
  int64_t rows, columns;  // Of the result, for one workgroup.
  uint32_t threads;
  Constants constants;
  std::vector<const char*> helpers;  // The other WGSL files that it needs.
  bool uses_subgroup_matrices = false;
  int64_t parts = 1;  // That a matmul's depth or an attention's values are split into, among workgroups.
  int64_t step = 0;   // The depth that a matmul stages at a time; 0 if it stages none.
};

// `is_half` allows the operands to be rounded to f16.
Tiling tile_matmul(const MatmulSize& size, bool is_half, const ir::Target& target);

Tiling tile_staged_matmul(const ir::Dim& rows, const ir::Dim& columns);

struct AttentionSize {
  ir::Dim batch, queries, keys;
  int64_t key_size, value_size;
};

Tiling tile_attention(const AttentionSize& size, bool is_half, const ir::Target& target);

struct RowTiling {
  uint32_t team;           // Invocations that share a row.
  uint32_t rows;           // For one workgroup.
  uint32_t member_stride;  // Between the invocations of a team.
  bool is_unrolled;
};

RowTiling tile_rows(const ir::Dim& rows, const ir::Dim& quads, bool rows_are_adjacent);

}  // namespace weft::kernels

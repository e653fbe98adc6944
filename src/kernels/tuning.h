#pragma once

#include <string>

#include "ir/expr.h"
#include "ir/target.h"

// Every choice of a kernel or tile size. None affects results, beyond the order of sums.
namespace weft::kernels {

using Constants = std::vector<std::pair<const char*, int64_t>>;

struct MatmulSize {
  ir::Dim batch, rows, columns, depth;
};

struct MatmulTiling {
  const char* kernel;
  int64_t rows, columns;  // Of the result, for one workgroup.
  uint32_t threads;
  Constants constants;
  bool matrix = false;  // Whether it needs subgroup matrices.
};

MatmulTiling tile_matmul(const MatmulSize& size, bool is_half, const ir::Target& target);

struct AttentionTiling {
  int64_t queries;  // For one workgroup.
  uint32_t threads;
  Constants constants;
};

AttentionTiling tile_attention(const ir::Dim& batch, const ir::Dim& queries, int64_t value_size);

struct RowTiling {
  uint32_t team;           // Invocations that share a row.
  uint32_t rows;           // For one workgroup.
  uint32_t member_stride;  // Between the invocations of a team.
  bool is_unrolled;
};

RowTiling tile_rows(const ir::Dim& rows, const ir::Dim& quads, bool rows_are_adjacent);

}  // namespace weft::kernels

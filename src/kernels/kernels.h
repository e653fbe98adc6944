#pragma once

#include "kernels/program.h"

namespace weft::kernels {

// A group that needs kernels, and the program to add them to.
struct Job {
  const passes::Group& group;
  TensorId result;
  Program& program;
  const Target& target;
  std::optional<uint32_t> zeroed_kernel;
};

void add_map(const Job& job);
void add_rows(const Job& job);
void add_matmul(const Job& job);
void add_staged_matmul(const Job& job);
// The last `row_axes` axes before the columns count as rows.
void add_dots(const Job& job, int row_axes);
void add_attention(const Job& job);
void add_split_attention(const Job& job);
void add_append(const Job& job);
void add_scatter(const Job& job);
void add_scan(const Job& job);
void add_sort(const Job& job);
void add_recurrent(const Job& job);
void add_suppress(const Job& job);

// A map kernel that stores `x` in the tensor `destination`, which has its shape.
void add_copy(const Job& job, const Node* x, TensorId destination);

}  // namespace weft::kernels

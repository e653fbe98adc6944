#pragma once

#include "kernels/emit/shader.h"

namespace weft::kernels {

// Reductions in a kernel's hooks that are the same for all of a batch's elements, such as the sum in a head's norm. A
// team computes each of them once, where every invocation would otherwise loop over the row.
class RowSums {
 public:
  // The most workgroup memory that they take for each batch.
  static constexpr int64_t kBytesEach = 128;

  // Serves the hooks that are defined from here on. A workgroup gives them `batches` neighbouring values of `batch`,
  // from a multiple of that number on.
  RowSums(Shader& shader, int64_t batches);

  // An element of a reduction, unless it depends on more than the batch.
  std::optional<Value> read(Body& body, const Node& reduction, const Index& index);
  // Defines `fn sum_rows(first_batch, thread)`, which all of a workgroup must call before those hooks.
  void finish();

 private:
  struct Sum {
    const Node* reduction;
    Index index;
    bool operator==(const Sum&) const = default;
  };

  Value partial_sums(size_t sum);

  Shader& shader_;
  int64_t batches_;
  std::vector<Sum> sums_;
};

}  // namespace weft::kernels

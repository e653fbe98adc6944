#pragma once

#include "ir/graph.h"

namespace weft::ir {

// What a scalar function means. A type is allowed if the function has a definition for it. Booleans count as integers.
struct ScalarFunction {
  Fn fn;
  std::string_view name;
  double (*real)(double a, double b) = nullptr;
  int64_t (*integer)(int64_t a, int64_t b, DType type) = nullptr;
  bool gives_bool = false;
};

const ScalarFunction& scalar_function(Fn fn);
// The function that combines two elements in a reduction.
Fn combiner(Reduction how);
// The scalar that a reduction starts from.
HostTensor neutral_element(Reduction how, DType type);

}  // namespace weft::ir

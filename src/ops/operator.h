#pragma once

#include <span>
#include <type_traits>

#include "ops/node.h"

namespace weft::ops {

// A function from a node to its one result, or to all of them.
struct Lowering {
  template <class Function>
  constexpr Lowering(Function function) {  // NOLINT: implicit
    if constexpr (std::is_convertible_v<Function, Value (*)(Node&)>) {
      single = function;
    } else {
      multiple = function;
    }
  }

  Value (*single)(Node&) = nullptr;
  Results (*multiple)(Node&) = nullptr;
};

constexpr std::string_view kMicrosoft = "com.microsoft";
using onnx::kOwnDomain;

struct Operator {
  std::string_view type;
  int since;  // The first opset that this row serves; a row with a later one takes over from there.
  Lowering lower;
  std::string_view domain = {};
};

using Family = std::span<const Operator>;

}  // namespace weft::ops

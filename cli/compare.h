#pragma once

#include <optional>
#include <string>

#include "ir/bundle.h"
#include "ir/host_tensor.h"

namespace weft::cli {

// A float passes within atol + rtol * |expected|.
struct Tolerance {
  double rtol = 1e-3;
  double atol = 1e-5;
};

// Says how the values differ, if they do. NaN equals NaN; all but floats must match exactly.
std::optional<std::string> find_mismatch(const ir::Bundle<ir::HostTensor>& got,
                                         const ir::Bundle<ir::HostTensor>& expected, Tolerance tolerance);

}  // namespace weft::cli

#pragma once

#include <string>

#include "ir/host_tensor.h"

namespace weft::cli {

// The type that stands for `dtype` in a .npy file: itself, or a wider one where NumPy lacks it. Floats of 8 bits and
// fewer are kept as their bits.
ir::DType npy_dtype(ir::DType dtype);
// Converts between a type and its npy_dtype.
ir::HostTensor converted(const ir::HostTensor& tensor, ir::DType dtype);

// Takes any header version, either byte order, and C or Fortran order.
ir::HostTensor parse_npy(std::span<const std::byte> file);
ir::HostTensor read_npy(const std::string& path);
void write_npy(const std::string& path, const ir::HostTensor& tensor);

}  // namespace weft::cli

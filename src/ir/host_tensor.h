#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "ir/dtype.h"

namespace weft::ir {

using Extents = std::vector<int64_t>;
constexpr size_t kMaxRank = 32;

// Fails for negative extents and for sizes that overflow.
int64_t element_count(const Extents& shape);
// "float32[2, 3]".
std::string describe(DType type, const Extents& shape);

// A dense row-major tensor in host memory, laid out as ONNX's raw data. Copies share their bytes.
class HostTensor {
 public:
  HostTensor() = default;
  // All zeros.
  HostTensor(DType dtype, Extents shape);
  // For a caller who fills every byte.
  static HostTensor uninitialized(DType dtype, Extents shape);
  // The caller's own bytes, which must outlive every copy. They have no padding for `words`.
  static HostTensor borrowing(DType dtype, Extents shape, std::byte* bytes);
  static HostTensor from_reals(DType dtype, Extents shape, const std::vector<double>& values);
  static HostTensor from_integers(DType dtype, Extents shape, const std::vector<int64_t>& values);

  DType dtype() const { return dtype_; }
  const Extents& shape() const { return shape_; }
  int64_t size() const { return size_; }
  std::span<std::byte> bytes() const { return {bytes_.get(), static_cast<size_t>(byte_size(dtype_, size_))}; }
  // The bytes with zeros up to a multiple of four, which is what WebGPU copies.
  std::span<std::byte> words() const { return {bytes_.get(), (bytes().size() + 3) / 4 * 4}; }
  HostTensor reshaped(Extents shape) const;
  HostTensor clone() const;
  bool is_shared() const { return bytes_.use_count() > 1; }
  bool same_content(const HostTensor& other) const;

  // Element access, converting from and to any type. Encoded types read as their bits.
  double real(int64_t index) const;
  int64_t integer(int64_t index) const;
  uint64_t bits(int64_t index) const;
  void set_real(int64_t index, double value);
  void set_integer(int64_t index, int64_t value);
  void set_bits(int64_t index, uint64_t value);

 private:
  DType dtype_ = DType::f32;
  Extents shape_;
  int64_t size_ = 0;
  std::shared_ptr<std::byte[]> bytes_;
};

}  // namespace weft::ir

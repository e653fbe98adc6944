#include "ir/host_tensor.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/error.h"

namespace weft::ir {
namespace {

// A 16-bit IEEE-style float.
struct ShortFloat {
  int fraction_bits;
  int bias;

  uint64_t infinity() const { return 0x7fffU >> fraction_bits << fraction_bits; }

  double decode(uint64_t bits) const {
    const uint64_t magnitude = bits & 0x7fffU;
    const auto exponent = static_cast<int>(magnitude >> fraction_bits);
    const uint64_t one = 1ULL << fraction_bits;
    const uint64_t significand = (magnitude & (one - 1)) + (exponent > 0 ? one : 0);
    double value = std::ldexp(static_cast<double>(significand), std::max(exponent, 1) - bias - fraction_bits);
    if (magnitude >= infinity()) value = magnitude == infinity() ? INFINITY : NAN;
    return (bits & 0x8000U) != 0 ? -value : value;
  }

  uint64_t encode(double value) const {
    if (std::isnan(value)) return infinity() | (1ULL << (fraction_bits - 1));
    const uint64_t sign = std::signbit(value) ? 0x8000U : 0;
    if (std::isinf(value)) return sign | infinity();
    const int exponent = value == 0 ? 1 - bias : std::max(std::ilogb(value), 1 - bias);
    // A significand that rounds up to the next power of two carries into the exponent.
    const auto significand =
        static_cast<uint64_t>(std::nearbyint(std::ldexp(std::abs(value), fraction_bits - exponent)));
    return sign | std::min((static_cast<uint64_t>(exponent + bias - 1) << fraction_bits) + significand, infinity());
  }
};

ShortFloat short_float(DType type) { return type == DType::f16 ? ShortFloat{10, 15} : ShortFloat{7, 127}; }

int64_t truncate(double value, DType type) {
  if (std::isnan(value)) return 0;
  if (type == DType::u64 && value >= 0x1p63) {
    return value >= 0x1p64 ? -1 : static_cast<int64_t>(static_cast<uint64_t>(value));
  }
  if (value >= 0x1p63) return std::numeric_limits<int64_t>::max();
  return static_cast<int64_t>(std::max(value, -0x1p63));
}

}  // namespace

int64_t element_count(const Extents& shape) {
  // An empty tensor's other axes are bounded too, since code multiplies any of them together.
  constexpr int64_t kMaxElements = 1LL << 56;
  int64_t count = 1;
  bool is_empty = false;
  for (const int64_t extent : shape) {
    if (extent < 0 || extent > kMaxElements / count) {
      invalid("the shape [{}] is negative or too large", join(shape, ", "));
    }
    is_empty = is_empty || extent == 0;
    count *= std::max<int64_t>(extent, 1);
  }
  return is_empty ? 0 : count;
}

std::string describe(DType type, const Extents& shape) { return format("{}[{}]", name(type), join(shape, ", ")); }

HostTensor::HostTensor(DType dtype, Extents shape) : HostTensor(uninitialized(dtype, std::move(shape))) {
  std::memset(bytes_.get(), 0, bytes().size());
}

HostTensor HostTensor::uninitialized(DType dtype, Extents shape) {
  HostTensor tensor;
  tensor.dtype_ = dtype;
  tensor.size_ = element_count(shape);
  tensor.shape_ = std::move(shape);
  const uint64_t size = byte_size(dtype, tensor.size_);
  if (size > std::numeric_limits<size_t>::max() / 2) {
    unsupported("a {} tensor does not fit in host memory", describe(dtype, tensor.shape_));
  }
  tensor.bytes_.reset(new std::byte[static_cast<size_t>(size) + 4]);
  std::memset(tensor.bytes_.get() + size, 0, 4);
  return tensor;
}

HostTensor HostTensor::from_reals(DType dtype, Extents shape, const std::vector<double>& values) {
  HostTensor tensor(dtype, std::move(shape));
  expect(tensor.size() == std::ssize(values), "a value for each element");
  for (size_t i = 0; i < values.size(); ++i) tensor.set_real(static_cast<int64_t>(i), values[i]);
  return tensor;
}

HostTensor HostTensor::from_integers(DType dtype, Extents shape, const std::vector<int64_t>& values) {
  HostTensor tensor(dtype, std::move(shape));
  expect(tensor.size() == std::ssize(values), "a value for each element");
  for (size_t i = 0; i < values.size(); ++i) tensor.set_integer(static_cast<int64_t>(i), values[i]);
  return tensor;
}

HostTensor HostTensor::reshaped(Extents shape) const {
  expect(element_count(shape) == size_, "a reshape to keep the element count");
  HostTensor tensor = *this;
  tensor.shape_ = std::move(shape);
  return tensor;
}

HostTensor HostTensor::borrowing(DType dtype, Extents shape, std::byte* bytes) {
  HostTensor tensor;
  tensor.dtype_ = dtype;
  tensor.size_ = element_count(shape);
  tensor.shape_ = std::move(shape);
  tensor.bytes_.reset(bytes, [](std::byte*) {});
  return tensor;
}

HostTensor HostTensor::clone() const {
  HostTensor copy = uninitialized(dtype_, shape_);
  std::memcpy(copy.bytes_.get(), bytes_.get(), bytes().size());
  return copy;
}

bool HostTensor::same_content(const HostTensor& other) const {
  if (dtype_ != other.dtype_ || shape_ != other.shape_) return false;
  return bytes_ == other.bytes_ || std::memcmp(bytes_.get(), other.bytes_.get(), bytes().size()) == 0;
}

uint64_t HostTensor::bits(int64_t index) const {
  const int width = bit_width(dtype_);
  uint64_t value = 0;
  std::memcpy(&value, bytes_.get() + index * width / 8, (width + 7) / 8);
  return width < 8 ? (value >> (index * width % 8)) & ((1U << width) - 1) : value;
}

void HostTensor::set_bits(int64_t index, uint64_t value) {
  const int width = bit_width(dtype_);
  std::byte* place = bytes_.get() + index * width / 8;
  if (width < 8) {
    const auto shift = static_cast<unsigned>(index * width % 8);
    const uint64_t mask = ((1U << width) - 1) << shift;
    value = (static_cast<uint64_t>(*place) & ~mask) | ((value << shift) & mask);
  }
  std::memcpy(place, &value, (width + 7) / 8);
}

double HostTensor::real(int64_t index) const {
  if (dtype_ == DType::f32) return std::bit_cast<float>(static_cast<uint32_t>(bits(index)));
  if (dtype_ == DType::f64) return std::bit_cast<double>(bits(index));
  if (is_float(dtype_)) return short_float(dtype_).decode(bits(index));
  return is_signed(dtype_) ? static_cast<double>(integer(index)) : static_cast<double>(bits(index));
}

int64_t HostTensor::integer(int64_t index) const {
  if (is_float(dtype_)) return truncate(real(index), DType::i64);
  const int unused = is_signed(dtype_) ? 64 - bit_width(dtype_) : 0;
  return static_cast<int64_t>(bits(index) << unused) >> unused;
}

void HostTensor::set_real(int64_t index, double value) {
  if (dtype_ == DType::f32) return set_bits(index, std::bit_cast<uint32_t>(static_cast<float>(value)));
  if (dtype_ == DType::f64) return set_bits(index, std::bit_cast<uint64_t>(value));
  if (is_float(dtype_)) return set_bits(index, short_float(dtype_).encode(value));
  set_integer(index, dtype_ == DType::boolean ? static_cast<int64_t>(value != 0) : truncate(value, dtype_));
}

void HostTensor::set_integer(int64_t index, int64_t value) {
  if (is_float(dtype_)) return set_real(index, static_cast<double>(value));
  set_bits(index, dtype_ == DType::boolean ? static_cast<uint64_t>(value != 0) : static_cast<uint64_t>(value));
}

}  // namespace weft::ir

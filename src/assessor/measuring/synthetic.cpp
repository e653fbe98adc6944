#include "assessor/measuring/synthetic.h"

#include <bit>
#include <cmath>

#include "base/math.h"

namespace weft::assessor {

Distribution distribution_of(const onnx::Weight& weight) {
  if (!ir::is_float(weight.dtype)) return {weight.dtype};
  // About one over the root of a square matrix's side. A vector may be a variance or a scale, so it stays positive.
  const int halvings = static_cast<int>(std::bit_width(static_cast<uint64_t>(ir::element_count(weight.shape)))) / 4;
  return {weight.dtype, halvings, weight.shape.size() > 1};
}

ir::HostTensor synthesize(Distribution distribution, ir::Extents shape, uint64_t seed) {
  ir::HostTensor tensor(distribution.dtype, std::move(shape));
  const int bits = ir::bit_width(distribution.dtype);
  const bool is_narrow = bits <= 8 && distribution.dtype != ir::DType::boolean;
  const double scale = std::ldexp(1.0, -distribution.halvings);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const uint64_t random = mix(seed, i);
    if (ir::is_float(distribution.dtype)) {
      const double size = scale * (0.125 + static_cast<double>(random >> 48U) * 0x1p-16 * 0.875);
      tensor.set_real(i, distribution.is_signed && random % 2 == 0 ? -size : size);
    } else if (is_narrow) {
      // The highest patterns of a small float are not numbers.
      const uint64_t patterns = uint64_t{1} << (ir::is_integer(distribution.dtype) ? bits : bits - 2);
      tensor.set_bits(i, 1 + random % (patterns - 1));
    } else {
      tensor.set_integer(i, 1);
    }
  }
  return tensor;
}

}  // namespace weft::assessor

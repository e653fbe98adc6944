#include "cli/compare.h"

#include <cmath>

#include "cli/describe.h"

namespace weft::cli {
namespace {

using ir::DType;
using ir::HostTensor;

// The small floats have two zeros and several NaNs, which this maps to one of each.
uint64_t canonical_bits(const HostTensor& tensor, int64_t index) {
  const DType dtype = tensor.dtype();
  const uint64_t bits = tensor.bits(index);
  if (dtype != DType::f8e4m3fn && dtype != DType::f8e5m2 && dtype != DType::f4e2m1) return bits;
  const uint64_t magnitude = bits & (dtype == DType::f4e2m1 ? 0x7U : 0x7fU);
  if (magnitude > (dtype == DType::f8e5m2 ? 0x7cU : 0x7eU)) return 0x7f;
  return magnitude == 0 ? 0 : bits;
}

// By how much an element lies beyond its tolerance; 0 if it passes.
double excess(const HostTensor& got, const HostTensor& expected, int64_t index, Tolerance tolerance) {
  const double actual = got.real(index);
  const double wanted = expected.real(index);
  const double distance = std::abs(actual - wanted);
  if (!ir::is_float(got.dtype())) {
    return canonical_bits(got, index) == canonical_bits(expected, index) ? 0 : 1 + distance;
  }
  if (actual == wanted || (std::isnan(actual) && std::isnan(wanted))) return 0;
  if (!std::isfinite(distance)) return INFINITY;
  return std::max(0.0, distance - tolerance.atol - tolerance.rtol * std::abs(wanted));
}

ir::Extents coordinates(int64_t index, ir::Extents shape) {
  for (auto extent = shape.rbegin(); extent != shape.rend(); ++extent) {
    index /= std::exchange(*extent, index % *extent);
  }
  return shape;
}

std::optional<std::string> compare_tensors(const HostTensor& got, const HostTensor& expected, Tolerance tolerance) {
  if (got.dtype() != expected.dtype() || got.shape() != expected.shape()) {
    return format("got {}, expected {}", ir::describe(got.dtype(), got.shape()),
                  ir::describe(expected.dtype(), expected.shape()));
  }
  int64_t wrong = 0;
  int64_t worst = 0;
  double worst_excess = 0;
  for (int64_t i = 0; i < got.size(); ++i) {
    const double amount = excess(got, expected, i, tolerance);
    if (amount > 0) ++wrong;
    if (amount > worst_excess) {
      worst = i;
      worst_excess = amount;
    }
  }
  if (wrong == 0) return std::nullopt;
  return format("{} of {} elements differ; the worst, at [{}], is {}, expected {}", wrong, got.size(),
                join(coordinates(worst, got.shape()), ", "), describe_element(got, worst),
                describe_element(expected, worst));
}

std::string describe_structure(const ir::Bundle<HostTensor>& value) {
  if (value.kind == ir::BundleKind::sequence) return format("a sequence of {}", value.items.size());
  return value.kind == ir::BundleKind::tensor ? "a tensor" : "none";
}

}  // namespace

std::optional<std::string> find_mismatch(const ir::Bundle<HostTensor>& got, const ir::Bundle<HostTensor>& expected,
                                         Tolerance tolerance) {
  if (got.kind != expected.kind || got.items.size() != expected.items.size()) {
    return format("got {}, expected {}", describe_structure(got), describe_structure(expected));
  }
  for (size_t i = 0; i < got.items.size(); ++i) {
    if (const auto mismatch = compare_tensors(got.items[i], expected.items[i], tolerance)) {
      return got.kind == ir::BundleKind::sequence ? format("item {}: {}", i, *mismatch) : *mismatch;
    }
  }
  return std::nullopt;
}

}  // namespace weft::cli

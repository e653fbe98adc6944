#include "cli/compare.h"

#include <gtest/gtest.h>

#include <cmath>

namespace weft::cli {
namespace {

using ir::DType;
using ir::HostTensor;

TEST(Compare, Floats) {
  const struct {
    double got, expected;
    bool passes;
  } cases[] = {{1000.9, 1000, true},
               {1001.1, 1000, false},
               {9e-6, 0, true},
               {2e-5, 0, false},
               {NAN, NAN, true},
               {NAN, 1, false},
               {1, NAN, false},
               {1, INFINITY, false},
               {INFINITY, INFINITY, true},
               {-INFINITY, INFINITY, false}};
  for (const auto& [got, expected, passes] : cases) {
    const auto mismatch = find_mismatch(HostTensor::from_reals(DType::f32, {}, {got}),
                                        HostTensor::from_reals(DType::f32, {}, {expected}), {});
    EXPECT_EQ(!mismatch, passes) << got << " against " << expected;
  }
}

TEST(Compare, OtherTypesMustBeEqual) {
  const struct {
    DType dtype;
    int64_t got, expected;
    bool passes;
  } cases[] = {{DType::i64, (1LL << 60) + 1, 1LL << 60, false},
               {DType::i4, -3, -3, true},
               {DType::boolean, 1, 0, false},
               {DType::f8e4m3fn, 0xff, 0x7f, true},
               {DType::f8e4m3fn, 0x7e, 0x7f, false},
               {DType::f8e5m2, 0x7d, 0xfe, true},
               {DType::f8e5m2, 0x7c, 0xfc, false},
               {DType::f8e4m3fnuz, 0x80, 0, false},
               {DType::f4e2m1, 8, 0, true}};
  for (const auto& [dtype, got, expected, passes] : cases) {
    const auto mismatch = find_mismatch(HostTensor::from_integers(dtype, {}, {got}),
                                        HostTensor::from_integers(dtype, {}, {expected}), {.rtol = 1, .atol = 1});
    EXPECT_EQ(!mismatch, passes) << ir::name(dtype) << ": " << got << " against " << expected;
  }
}

TEST(Compare, StructureMustBeEqual) {
  using Value = ir::Bundle<HostTensor>;
  const HostTensor row(DType::f32, {1, 2});
  EXPECT_EQ(find_mismatch(row, row.reshaped({2}), {}), "got float32[1, 2], expected float32[2]");
  EXPECT_EQ(find_mismatch(row, HostTensor(DType::i32, {1, 2}), {}), "got float32[1, 2], expected int32[1, 2]");
  EXPECT_EQ(find_mismatch(row, Value::sequence({row}), {}), "got a tensor, expected a sequence of 1");
  EXPECT_EQ(find_mismatch(Value(), Value::sequence({}), {}), "got none, expected a sequence of 0");
  EXPECT_EQ(find_mismatch(Value(), Value(), {}), std::nullopt);
}

}  // namespace
}  // namespace weft::cli

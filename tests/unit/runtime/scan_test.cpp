#include <gtest/gtest.h>

#include "onnx/memory_files.h"
#include "runtime/session.h"
#include "support/compiled_formula.h"
#include "support/gpu.h"
#include "support/model_builder.h"

namespace weft::test {
namespace {

using namespace ir;
using namespace runtime;

// Running sums from the end, with each step's sum times a captured factor as an output.
std::unique_ptr<Session> open_running_sums(DType type, int width) {
  const ModelBuilder body = ModelBuilder()
                                .input("sum")
                                .input("row")
                                .node("Add", {"sum", "row"}, {"next"})
                                .node("Mul", {"next", "factor"}, {"scaled"})
                                .output("next")
                                .output("scaled");
  const ModelBuilder model = ModelBuilder()
                                 .input("x", type, {width, "steps"})
                                 .input("factor", type, {1})
                                 .initializer("zero", HostTensor(type, {width}))
                                 .node("Scan", {"zero", "x"}, {"total", "sums"},
                                       {{"body", body},
                                        {"num_scan_inputs", 1},
                                        {"scan_input_axes", {1}},
                                        {"scan_input_directions", {1}},
                                        {"scan_output_axes", {1}},
                                        {"scan_output_directions", {1}}})
                                 .output("total")
                                 .output("sums");
  return Session::create(gpu(), std::make_shared<onnx::MemoryFiles>(model.bytes()), {.warm_up = false}).wait();
}

void check_running_sums(Session& session, DType type, int width, int64_t steps) {
  const HostTensor x = random_tensor(type, {width, steps}, steps);
  const std::vector<Datum> outputs =
      session.run({{"x", Tensor(x)}, {"factor", Tensor(HostTensor::from_integers(type, {1}, {3}))}}, {}).wait();
  HostTensor total(type, {width}), sums(type, {width, steps});
  for (int64_t row = 0; row < width; ++row) {
    for (int64_t step = steps - 1; step >= 0; --step) {
      total.set_integer(row, total.integer(row) + x.integer(row * steps + step));
      sums.set_integer(row * steps + step, 3 * total.integer(row));
    }
  }
  EXPECT_EQ(difference(*outputs[0].tensor().host, total, type), "") << steps;
  EXPECT_EQ(difference(*outputs[1].tensor().host, sums, type), "") << steps;
}

TEST(ScanOperator, CompilesOnceForAllLengths) {
  const auto session = open_running_sums(DType::i32, 5);
  check_running_sums(*session, DType::i32, 5, 7);
  const Stats first = session->stats();
  for (const int64_t steps : {2, 31, 150}) check_running_sums(*session, DType::i32, 5, steps);
  EXPECT_EQ(session->stats().variants, first.variants);
  for (const int64_t steps : {0, 1}) check_running_sums(*session, DType::i32, 5, steps);
}

TEST(ScanOperator, StepsThatFillNoWholeWordsAreRightToo) {
  const auto session = open_running_sums(DType::i16, 3);
  for (const int64_t steps : {2, 5}) check_running_sums(*session, DType::i16, 3, steps);
}

}  // namespace
}  // namespace weft::test

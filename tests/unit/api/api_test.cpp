#include <gtest/gtest.h>
#include <weft/weft.h>

#include <fstream>
#include <future>
#include <random>

#include "support/model_builder.h"

namespace weft {
namespace {

using Floats = std::vector<float>;
using Kind = Exception::Kind;

template <class Call>
std::optional<Kind> failure_of(Call call) {
  try {
    call();
    return std::nullopt;
  } catch (const Exception& error) {
    return error.kind();
  }
}

Floats floats(const Tensor& tensor) { return {tensor.values<float>().begin(), tensor.values<float>().end()}; }

// The session outlives the Device object and the file.
Session open_session(const test::ModelBuilder& model, const SessionOptions& options = {}) {
  const auto path = std::filesystem::path(testing::TempDir()) / format("weft-{}.onnx", std::random_device()());
  const std::vector<std::byte> bytes = model.bytes();
  std::ofstream(path, std::ios::binary).write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  Session session(Device(), path, options);
  std::filesystem::resize_file(path, 0);
  std::filesystem::remove(path);
  return session;
}

Session sum_and_product() {
  return open_session(test::ModelBuilder()
                          .input("a", ir::DType::f32, {"n", 2})
                          .input("b", ir::DType::f32, {2})
                          .node("Add", {"a", "b"}, {"sum"})
                          .node("Mul", {"a", "b"}, {"product"})
                          .output("sum", ir::DType::f32)
                          .output("product", ir::DType::f32));
}

TEST(Api, ACacheIsDownloadedOnDemandAndChangesToItCount) {
  Session session = open_session(test::ModelBuilder()
                                     .input("past", ir::DType::f32, {2, "earlier", 4})
                                     .input("fresh", ir::DType::f32, {2, "tokens", 4})
                                     .node("Concat", {"past", "fresh"}, {"present"}, {{"axis", 1}})
                                     .output("present"));
  const auto extend = [&](const Tensor& past, float value) {
    return session.run({{"past", past}, {"fresh", Tensor({2, 1, 4}, Floats(8, value))}}).at("present");
  };
  const auto first_of_each_entry = [](const Tensor& cache) {
    Floats found;
    for (size_t i = 0; i < cache.values<float>().size(); i += 4) found.push_back(cache.values<float>()[i]);
    return found;
  };
  const Tensor trunk = extend(Tensor(DataType::f32, {2, 2, 4}), 1);
  const Tensor left = extend(trunk, 2), right = extend(trunk, 3);
  trunk.values<float>()[0] = 9;
  const Tensor changed = extend(trunk, 4);
  session = sum_and_product();
  EXPECT_EQ(first_of_each_entry(left), (Floats{0, 0, 1, 2, 0, 0, 1, 2}));
  EXPECT_EQ(first_of_each_entry(right), (Floats{0, 0, 1, 3, 0, 0, 1, 3}));
  EXPECT_EQ(first_of_each_entry(changed), (Floats{9, 0, 1, 4, 0, 0, 1, 4}));
}

TEST(Api, AllWeightsAreLoadedAtOnceAndNoOutputIsAnInput) {
  const auto branch = [](const std::string& type) {
    return test::ModelBuilder().node(type, {"x", "w"}, {"r"}).output("r");
  };
  uint64_t loaded = 0;
  Session session =
      open_session(test::ModelBuilder()
                       .input("flag", ir::DType::boolean, {})
                       .input("x", ir::DType::f32, {1})
                       .initializer("w", ir::HostTensor::from_integers(ir::DType::f32, {2048}, ir::Extents(2048, 3)))
                       .node("If", {"flag"}, {"y"}, {{"then_branch", branch("Add")}, {"else_branch", branch("Mul")}})
                       .node("Identity", {"x"}, {"same"})
                       .output("y")
                       .output("same"),
                   {.on_progress = [&](uint64_t bytes, uint64_t /*total*/) { loaded = bytes; }});
  EXPECT_EQ(loaded, 2048U * 4);
  const Tensor x({1}, Floats{2});
  const Tensors outputs = session.run({{"flag", Tensor(DataType::boolean, {})}, {"x", x}});
  x.values<float>()[0] = 9;
  EXPECT_EQ(floats(outputs.at("y")), Floats(2048, 6));
  EXPECT_EQ(floats(outputs.at("same")), Floats{2});
}

TEST(Api, RunsWithChangingSizesAndChosenOutputs) {
  Session session = sum_and_product();
  EXPECT_EQ(session.inputs().at(0).shape, (Shape{-1, 2}));
  EXPECT_EQ(session.outputs().at(1).name, "product");
  EXPECT_EQ(session.outputs().at(1).type, DataType::f32);

  const Tensor b({2}, Floats{10, 20});
  const Tensors first = session.run({{"a", Tensor({1, 2}, Floats{1, 2})}, {"b", b}});
  const Tensors second = session.run({{"a", Tensor({2, 2}, Floats{3, 4, 5, 6})}, {"b", b}}, {"product"});
  EXPECT_EQ(floats(first.at("sum")), (Floats{11, 22}));
  EXPECT_EQ(floats(first.at("product")), (Floats{10, 40}));
  EXPECT_EQ(second.size(), 1U);
  EXPECT_EQ(second.at("product").shape(), (Shape{2, 2}));
  EXPECT_EQ(floats(second.at("product")), (Floats{30, 80, 50, 120}));
}

TEST(Api, RefusesBadInputsAndGoesOn) {
  Session session = sum_and_product();
  const Tensor a({1, 2}, Floats{1, 2});
  const Tensor b({2}, Floats{10, 20});
  EXPECT_EQ(failure_of([&] { session.run({{"a", a}}); }), Kind::bad_input);
  EXPECT_EQ(failure_of([&] { session.run({{"a", a}, {"b", a}}); }), Kind::bad_input);
  EXPECT_EQ(failure_of([&] { session.run({{"a", a}, {"b", Tensor(DataType::i32, {2})}}); }), Kind::bad_input);
  EXPECT_EQ(failure_of([&] { session.run({{"a", a}, {"b", b}}, {"quotient"}); }), Kind::bad_input);
  EXPECT_EQ(floats(session.run({{"a", a}, {"b", b}}).at("sum")), (Floats{11, 22}));
}

TEST(Api, WritingToAnOutputDoesNotChangeLaterRuns) {
  Session session = open_session(test::ModelBuilder()
                                     .initializer("c", ir::HostTensor::from_reals(ir::DType::f32, {1}, {7}))
                                     .node("Neg", {"c"}, {"y"})
                                     .output("y"));
  session.run({}).at("y").values<float>()[0] = 0;
  EXPECT_EQ(floats(session.run({}).at("y")), Floats{-7});
}

TEST(Api, AnotherThreadCanAbortALoopThatNeverEnds) {
  const auto body = test::ModelBuilder()
                        .input("i", ir::DType::i64, {})
                        .input("goes_on", ir::DType::boolean, {})
                        .input("before")
                        .node("Neg", {"before"}, {"after"})
                        .output("goes_on")
                        .output("after");
  Session session = open_session(test::ModelBuilder()
                                     .input("trips", ir::DType::i64, {})
                                     .input("x", ir::DType::f32, {1})
                                     .node("Loop", {"trips", "", "x"}, {"y"}, {{"body", body}})
                                     .output("y"));
  const auto run = [&](int64_t trips) {
    return session.run({{"trips", Tensor({}, std::vector{trips})}, {"x", Tensor({1}, Floats{5})}});
  };
  auto endless = std::async(std::launch::async, [&] { return failure_of([&] { run(INT64_MAX); }); });
  EXPECT_EQ(endless.wait_for(std::chrono::milliseconds(300)), std::future_status::timeout);
  session.abort();
  EXPECT_EQ(endless.get(), Kind::aborted);
  EXPECT_EQ(floats(run(3).at("y")), Floats{-5});
}

TEST(Api, ReportsMissingModelsAndAdapters) {
  EXPECT_EQ(failure_of([] { Session(Device(), "no such file.onnx"); }), Kind::bad_model);
  EXPECT_EQ(failure_of([] { Device({.adapter = "abacus"}); }), Kind::device);
}

TEST(Api, TensorsCheckTheirSizeAndType) {
  const Tensor tensor({2}, std::vector<int16_t>{1, -2});
  EXPECT_EQ(tensor.type(), DataType::i16);
  EXPECT_EQ(tensor.values<const int16_t>()[1], -2);
  EXPECT_EQ(failure_of([&] { tensor.values<uint16_t>(); }), Kind::bad_input);
  EXPECT_EQ(failure_of([] { Tensor({3}, Floats{1, 2}); }), Kind::bad_input);
  EXPECT_EQ(failure_of([] { Tensor(DataType::f32, {-1}); }), Kind::bad_input);
  EXPECT_EQ(failure_of([] { Tensor(static_cast<DataType>(8), {1}); }), Kind::bad_input);
}

}  // namespace
}  // namespace weft

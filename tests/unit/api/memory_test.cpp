// Models, inputs and outputs that stay where they are.
#include <gtest/gtest.h>
#include <weft/weft.h>
#include <weft/weft_c.h>

#include "support/model_builder.h"

namespace weft {
namespace {

using Numbers = std::vector<float>;

Numbers numbers(const Tensor& tensor) { return {tensor.values<float>().begin(), tensor.values<float>().end()}; }

std::vector<std::byte> squaring_model() {
  return test::ModelBuilder()
      .input("x", ir::DType::f32, {"n"})
      .node("Mul", {"x", "x"}, {"y"})
      .output("y", ir::DType::f32)
      .bytes();
}

TEST(ApiMemory, AModelInMemoryIsNotNeededAfterItsLoad) {
  Session session = Session::from_memory(Device(), {squaring_model()});
  EXPECT_EQ(numbers(session.run({{"x", Tensor({2}, Numbers{2, 3})}}).at("y")), (Numbers{4, 9}));
  EXPECT_EQ(session.stats().dispatches, 1);
}

TEST(ApiMemory, ABorrowedInputIsReadWhereItLies) {
  Session session = Session::from_memory(Device(), {squaring_model()});
  Numbers own = {1, 2};
  const Tensor x = Tensor::borrow({2}, std::span(own));
  EXPECT_EQ(x.values<float>().data(), own.data());
  EXPECT_EQ(numbers(session.run({{"x", x}}).at("y")), (Numbers{1, 4}));
  own[1] = 5;
  EXPECT_EQ(numbers(session.run({{"x", x}}).at("y")), (Numbers{1, 25}));
  EXPECT_THROW(Tensor::borrow({3}, std::span(own)), Exception);
}

TEST(ApiMemory, ABorrowedValueThatDecidesAShapeIsReadAgain) {
  const std::vector<std::byte> model = test::ModelBuilder()
                                           .input("x", ir::DType::f32, {4})
                                           .input("shape", ir::DType::i64, {2})
                                           .node("Reshape", {"x", "shape"}, {"y"})
                                           .output("y", ir::DType::f32)
                                           .bytes();
  Session session = Session::from_memory(Device(), {model});
  Shape shape = {1, 4};
  const Tensors inputs = {{"x", Tensor(DataType::f32, {4})}, {"shape", Tensor::borrow({2}, std::span(shape))}};
  EXPECT_EQ(session.run(inputs).at("y").shape(), shape);
  shape[0] = shape[1] = 2;
  EXPECT_EQ(session.run(inputs).at("y").shape(), shape);
}

TEST(ApiMemory, BorrowedBytesThatFillNoWordAreAlsoReadAtEachRun) {
  const std::vector<std::byte> model = test::ModelBuilder()
                                           .input("x", ir::DType::u8, {3})
                                           .node("Cast", {"x"}, {"y"}, {{"to", 1}})
                                           .output("y", ir::DType::f32)
                                           .bytes();
  Session session = Session::from_memory(Device(), {model});
  std::vector<uint8_t> own = {1, 2, 3};
  const Tensor x = Tensor::borrow({3}, std::span(own));
  own[2] = 7;
  EXPECT_EQ(numbers(session.run({{"x", x}}).at("y")), (Numbers{1, 2, 7}));
}

TEST(ApiMemory, TensorsStayOnTheGpuUntilTheyAreRead) {
  const Device device;
  Session session = Session::from_memory(device, {squaring_model()});
  const Tensor x = Tensor({2}, Numbers{2, 3}).to(device);
  const Tensor squares = session.run({{"x", x}}, {}, Location::gpu).at("y");
  EXPECT_EQ(numbers(session.run({{"x", squares}}).at("y")), (Numbers{16, 81}));
  EXPECT_TRUE(x.is_on_gpu() && squares.is_on_gpu());

  Session elsewhere = Session::from_memory(Device(), {squaring_model()});
  EXPECT_EQ(numbers(elsewhere.run({{"x", squares}}).at("y")), (Numbers{16, 81}));
  EXPECT_FALSE(squares.is_on_gpu());
}

TEST(CInterface, RunsAModelAndNamesItsFailures) {
  WeftDevice* device = nullptr;
  ASSERT_EQ(weft_device_open("", false, &device), WEFT_OK);
  const std::vector<std::byte> bytes = squaring_model();
  WeftModel* model = weft_model_from_memory(bytes.data(), bytes.size());
  WeftCall* call = weft_call_new(nullptr);
  WeftSession* session = weft_session_new();
  WeftFeeds* feeds = weft_feeds_new();
  EXPECT_EQ(weft_session_run(call, session, feeds), WEFT_BAD_INPUT);
  ASSERT_EQ(weft_session_load(call, session, device, model), WEFT_OK);
  weft_model_free(model);
  weft_device_free(device);

  size_t count = 0;
  EXPECT_STREQ(weft_session_inputs(session, &count)->dimensions[0], "n");
  EXPECT_EQ(weft_session_run(call, session, feeds), WEFT_BAD_INPUT);
  EXPECT_TRUE(std::string_view(weft_error_message()).starts_with("the input \"x\" is missing"));

  float values[] = {3, 4};
  const int64_t shape[] = {2};
  WeftTensor* x = nullptr;
  ASSERT_EQ(weft_tensor_new(1, shape, 1, values, sizeof values, &x), WEFT_OK);
  weft_feeds_add(feeds, "x", x);
  weft_tensor_free(x);
  weft_call_abort(call);
  EXPECT_EQ(weft_session_run(call, session, feeds), WEFT_ABORTED);
  ASSERT_EQ(weft_session_run(call, session, feeds), WEFT_OK);
  WeftTensor* y = weft_call_take_output(call, 0);
  weft_session_free(session);
  weft_feeds_free(feeds);
  weft_call_free(call);
  EXPECT_EQ(static_cast<const float*>(weft_tensor_data(y, &count))[1], 16);
  weft_tensor_free(y);
}

}  // namespace
}  // namespace weft

#include <gtest/gtest.h>

#include "cli/inspect/auditor.h"
#include "onnx/memory_files.h"
#include "support/compiled_formula.h"
#include "support/evaluate_model.h"
#include "support/gpu.h"
#include "unit/decoding/decoder.h"

namespace weft::test {
namespace {

using namespace ir;
using namespace runtime;

std::shared_ptr<Device> plainest_gpu() { return with_target(gpu(), {}); }

TEST(Decoding, ALayerTakesSixDispatchesOnDefaultLimitsWithoutHalfPrecision) {
  for (const DType type : {DType::f32, DType::f16}) {
    const Decoder decoder{.type = type, .attention_attributes = {{"smooth_softmax", type == DType::f32 ? 1 : 0}}};
    const auto session = open(decoder, plainest_gpu());
    for (const int64_t batch : {1, 3}) {
      Conversation talk(*session, decoder, batch);
      talk.step(40, 0);
      EXPECT_EQ(talk.checked_step(1, 1), "");
      EXPECT_EQ(session->stats().dispatches, 6U) << name(type) << ", batch " << batch;
    }
  }
}

TEST(Decoding, NormsOfHeadsTakeNoDispatchUnlessBindingsRunOut) {
  const Decoder decoder{.type = DType::f16, .has_head_norms = true};
  for (const uint32_t bindings : {8, 10}) {
    const auto session = open(decoder, with_target(gpu(), {.limits = {.max_storage_buffers = bindings}}));
    Conversation talk(*session, decoder, 2);
    talk.key = talk.value = random_tensor(DType::f16, {2, Decoder::kKeyHeads, 40, Decoder::kHeadSize}, 1);
    EXPECT_EQ(talk.checked_step(1, 1), "");
    EXPECT_EQ(session->stats().dispatches, bindings == 8 ? 7U : 6U);
  }
}

TEST(Decoding, TeamsSumTheNormsOfHeadsWhereverTheyAreRead) {
  const auto normed = [](Value x) { return x / sqrt(reduce_sum(x * x, {-1})); };
  const auto turned = [&](Value x) {
    const Value head = normed(x), pairs = reshape(slice(head, 2, 0, 8), {x.dim(0), 1, 2, 4});
    return concat({reshape(slice(pairs, 2, 1, 2, -1), {x.dim(0), 1, 8}), slice(head, 2, 8, x.dim(2) - 8)}, 2);
  };
  const auto some_heads = [&](Value x) { return concat({slice(x, 0, 0, 2), normed(slice(x, 0, 2, 4))}, 0); };
  const auto padded = [&](Value x) { return pad(normed(slice(x, 0, 0, 4)), {1, 0, 0}, {1, 0, 0}, 0.5); };
  const auto halves = [&](Value x) { return reshape(normed(reshape(x, {12, 1, x.dim(2) / 2})), x.shape()); };
  const std::pair<std::function<Value(Value)>, bool> queries[] = {
      {normed, true}, {turned, true}, {some_heads, true}, {padded, false}, {halves, false}};
  for (const auto& [query, is_shared] : queries) {
    for (const int64_t size : {40, 256}) {
      CompiledFormula formula(plainest_gpu(), [&](Leaves& in) {
        const Dim keys = in.symbol(45);
        const Value cache = reshape(broadcast(in.input({2, 1, keys, size}), {2, 3, keys, size}), {6, keys, size});
        return std::vector{matmul(softmax(matmul(query(in.input({6, 1, size})), transpose(cache))), cache)};
      });
      EXPECT_EQ(formula.difference(), "") << size;
      EXPECT_EQ(formula.program().kernels[0].wgsl->find("partial_sums") != std::string::npos, is_shared) << size;
    }
  }
}

TEST(Decoding, ANormGoesIntoEveryProductThatReadsIt) {
  const Decoder decoder;
  ModelBuilder model = decoder.model();
  model.initializer("router", random_tensor(DType::f32, {Decoder::kWidth, 6}, 9))
      .node("MatMul", {"n2", "router"}, {"choice"})
      .output("choice");
  const std::vector<HostTensor> inputs = {random_tensor(DType::f32, {1, 1, Decoder::kWidth}, 1),
                                          HostTensor::from_integers(DType::i64, {1, 4}, {1, 1, 1, 1}),
                                          random_tensor(DType::f32, {1, Decoder::kKeyHeads, 3, Decoder::kHeadSize}, 2)};
  const auto session =
      Session::create(plainest_gpu(), std::make_shared<onnx::MemoryFiles>(model.bytes()), {.warm_up = false}).wait();
  const Feeds feeds = {{"x", Tensor(inputs[0])},
                       {"attention_mask", Tensor(inputs[1])},
                       {"past_key", Tensor(inputs[2])},
                       {"past_value", Tensor(inputs[2])}};
  const std::vector<Datum> outputs = session->run(feeds, {}).wait();
  const std::vector<HostTensor> expected = evaluate_model(model.bytes(), {inputs[0], inputs[1], inputs[2], inputs[2]});
  for (const size_t i : {0, 3}) EXPECT_EQ(difference(*outputs[i].tensor().host, expected[i], DType::f32), "");
  EXPECT_EQ(session->stats().dispatches, 6U);
}

TEST(Decoding, IsRightWithZeroPointsWindowsCapsSinksAndNoFusion) {
  const std::vector<Attr> options = {{"local_window_size", 9}, {"softcap", 2.0}, {"rotary_interleaved", 1}};
  const std::pair<Decoder, bool> cases[] = {{{.has_zero_points = true, .attention_attributes = options}, true},
                                            {{.attention_attributes = {{"smooth_softmax", 1}}}, true},
                                            {{}, false}};
  for (const auto& [decoder, fuses] : cases) {
    const auto session = open(decoder, plainest_gpu(), {.warm_up = false, .fuse = fuses});
    Conversation talk(*session, decoder);
    talk.key = random_tensor(DType::f32, {1, Decoder::kKeyHeads, 70, Decoder::kHeadSize}, 1);
    talk.value = random_tensor(DType::f32, talk.key.shape, 2);
    for (const uint32_t seed : {0, 1}) EXPECT_EQ(talk.checked_step(1, seed), "");
  }
}

TEST(Decoding, AnAuditFindsNoFault) {
  const Decoder decoder;
  const auto session = open(decoder, gpu());
  const Tensor past = random_tensor(DType::f32, {1, Decoder::kKeyHeads, 5, Decoder::kHeadSize}, 1);
  for (const int64_t tokens : {1, 3}) {
    const Tensor mask = HostTensor::from_integers(DType::i64, {1, 5 + tokens}, std::vector<int64_t>(5 + tokens, 1));
    const Tensor x = random_tensor(DType::f32, {1, tokens, Decoder::kWidth}, 2);
    const inspect::Audit audit =
        inspect::audit(*session, {{"x", x}, {"attention_mask", mask}, {"past_key", past}, {"past_value", past}}).wait();
    EXPECT_FALSE(audit.first_fault);
    EXPECT_GE(audit.right_tensors, 5U);
  }
}

TEST(Decoding, ALoneQueryIsSharedOutByKeys) {
  struct Case {
    int64_t heads, key_size, value_size;
  };
  for (const Case& sizes : {Case{3, 10, 7}, Case{1, 300, 512}, Case{600, 4, 4}}) {
    CompiledFormula formula(plainest_gpu(), [&](Leaves& in) {
      const Dim keys = in.symbol(45);
      const Value q = in.input({sizes.heads, 1, sizes.key_size});
      const Value scores = matmul(q, transpose(in.input({sizes.heads, keys, sizes.key_size}))) + in.input({keys});
      return std::vector{tanh(matmul(softmax(scores), in.input({sizes.heads, keys, sizes.value_size})))};
    });
    EXPECT_EQ(formula.kinds(), "attention_decoding combine");
    for (const int64_t keys : {2, 32, 45, sizes.heads == 3 ? 4500 : 70})
      EXPECT_EQ(formula.difference(std::vector{keys}), "") << keys << " keys of " << sizes.key_size;
  }
}

}  // namespace
}  // namespace weft::test

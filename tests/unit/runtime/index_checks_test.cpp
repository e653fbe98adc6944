#include <gtest/gtest.h>

#include <bit>

#include "cli/inspect/listing.h"
#include "onnx/memory_files.h"
#include "runtime/device/dry_run_device.h"
#include "runtime/state/cache.h"
#include "support/gpu.h"
#include "support/model_builder.h"

namespace weft::test {
namespace {

using namespace ir;
using namespace runtime;

std::unique_ptr<Session> load(const ModelBuilder& model, std::shared_ptr<Device> device = gpu(),
                              SessionOptions options = {}) {
  return Session::create(std::move(device), std::make_shared<onnx::MemoryFiles>(model.bytes()), std::move(options))
      .wait();
}

HostTensor longs(const Extents& shape, const std::vector<int64_t>& values) {
  return HostTensor::from_integers(DType::i64, shape, values);
}

HostTensor ramp(const Extents& shape, DType type = DType::f32) {
  HostTensor tensor(type, shape);
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.set_real(i, static_cast<double>(i));
  return tensor;
}

Tensor uploaded(const HostTensor& data) {
  const Buffers buffer = {std::make_shared<Buffer>(gpu(), data.words().size(), BufferUsage::storage)};
  write_tensor(*gpu(), ranges_of(buffer), data);
  return {data.dtype(), data.shape(), buffer[0]};
}

// The message of a bad input, or "".
template <class Call>
std::string refusal_of(Call call) {
  try {
    call();
    return "";
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::bad_input) << error.what();
    return error.what();
  }
}

std::string refusal(Session& session, const Feeds& feeds, const RunOptions& options = {}) {
  return refusal_of([&] { session.run(feeds, options).wait(); });
}

struct IndexedNode {
  std::string type;
  std::vector<HostTensor> inputs;
  size_t indices;  // Which input. Its last element is replaced.
  int64_t least, most;
  std::vector<Attr> attributes{};
};

std::vector<IndexedNode> indexed_nodes() {
  const HostTensor table = ramp({4, 2});
  const auto ints = [](const Extents& shape) { return HostTensor(DType::i32, shape); };
  const auto zeros = [](const Extents& shape) { return HostTensor(DType::i64, shape); };
  return {
      {"Gather", {table, zeros({3})}, 1, -4, 3},
      {"GatherElements", {table, zeros({3, 2})}, 1, -4, 3},
      {"GatherND", {table, zeros({3, 2})}, 1, -2, 1},
      {"ScatterElements", {table, zeros({1, 2}), ramp({1, 2})}, 1, -4, 3},
      {"ScatterND", {table, zeros({1, 1}), ramp({1, 2})}, 1, -4, 3},
      {"ReverseSequence", {table, zeros({2})}, 1, 0, 4},
      {"TensorScatter", {ramp({1, 5, 2}), ramp({1, 2, 2}), zeros({1})}, 2, 0, 3},
      {"NegativeLogLikelihoodLoss", {table, zeros({4})}, 1, -2, 1, {{"ignore_index", -100}}},
      {"MaxUnpool", {ramp({1, 1, 2}), zeros({1, 1, 2})}, 1, 0, 3, {{"kernel_shape", {2}}, {"strides", {2}}}},
      {"RoiAlign", {ramp({2, 1, 2, 2}), ramp({1, 4}), zeros({1})}, 2, 0, 1, {{"sampling_ratio", 1}}},
      {"RNN", {ramp({3, 1, 2}), ramp({1, 1, 2}), ramp({1, 1, 1}), ramp({1, 2}), ints({1})}, 4, 0, 3},
      {"RotaryEmbedding", {ramp({1, 1, 2, 4}), table, table, zeros({1, 2})}, 3, 0, 3},
      {"com.microsoft.RotaryEmbedding", {ramp({1, 1, 2, 4}), zeros({1}), table, table}, 1, 0, 2},
      {"com.microsoft.EmbedLayerNormalization",
       {ints({1, 2}), ints({1, 2}), table, table, table, ramp({2}), ramp({2})},
       0,
       0,
       3},
  };
}

TEST(IndexChecks, EachOperatorTakesItsWholeRangeAndNothingElse) {
  for (const IndexedNode& node : indexed_nodes()) {
    ModelBuilder model(24);
    ModelBuilder::Names names;
    Feeds feeds;
    for (const HostTensor& input : node.inputs) {
      model.input(names.emplace_back(format("x{}", names.size())), input);
      feeds[names.back()] = Tensor(input);
    }
    const auto session = load(model.named("culprit").node(node.type, names, {"y"}, node.attributes).output("y"));
    const HostTensor indices = node.inputs[node.indices].clone();
    const int64_t far = indices.dtype() == DType::i64 ? (int64_t{1} << 32) + 1 : INT32_MIN;
    for (const bool is_on_gpu : {false, true}) {
      for (const int64_t index : {node.least - 1, node.least, node.most + 1, far, node.most}) {
        HostTensor(indices).set_integer(indices.size() - 1, index);
        feeds[names[node.indices]] = is_on_gpu ? uploaded(indices) : Tensor(indices);
        const std::string message = refusal(*session, feeds);
        SCOPED_TRACE(format("{} at {}, on the GPU: {}: {}", node.type, index, is_on_gpu, message));
        EXPECT_EQ(message.empty(), index == node.least || index == node.most);
        if (message.empty()) continue;
        EXPECT_TRUE(message.starts_with("node \"culprit\""));
        const std::string range = format("is outside the range {} to {}", node.least, node.most);
        EXPECT_NE(message.find(index == far ? range : format("{} {}", index, range)), std::string::npos);
      }
    }
  }
}

TEST(IndexChecks, OneHotAndQuantizedGatherGiveWhatTheirSchemasSay) {
  const HostTensor indices = longs({3}, {(int64_t{1} << 32) + 1, -3, 1});
  const auto session = load(ModelBuilder()
                                .input("at", indices)
                                .ints("depth", {2})
                                .initializer("values", ramp({2}))
                                .initializer("codes", HostTensor(DType::u8, {2, 16}))
                                .initializer("scales", HostTensor::from_reals(DType::f32, {2, 1}, {1, 2}))
                                .node("OneHot", {"at", "depth", "values"}, {"hot"})
                                .node("com.microsoft.GatherBlockQuantized", {"codes", "at", "scales"}, {"rows"},
                                      {{"bits", 8}, {"block_size", 16}})
                                .output("hot")
                                .output("rows"));
  const std::vector<Datum> outputs = session->run({{"at", Tensor(indices)}}, {}).wait();
  EXPECT_TRUE(outputs[0].tensor().host->same_content(HostTensor::from_reals(DType::f32, {3, 2}, {0, 0, 0, 0, 0, 1})));
  for (int64_t i = 0; i < 48; ++i) EXPECT_EQ(outputs[1].tensor().host->real(i), i < 32 ? 0 : -256);
}

// Token and position embeddings as RoBERTa has them, and a lookup by a table that is a weight.
ModelBuilder embeddings() {
  return ModelBuilder()
      .input("ids", DType::i64, {1, "length"})
      .initializer("words", ramp({50, 2}))
      .initializer("places", ramp({2002, 2}))
      .initializer("stored", ramp({2002}, DType::i64))
      .initializer("one", longs({}, {1}))
      .node("Equal", {"ids", "one"}, {"is_padding"})
      .node("Not", {"is_padding"}, {"is_word"})
      .node("Cast", {"is_word"}, {"mask"}, {{"to", DType::i64}})
      .node("CumSum", {"mask", "one"}, {"counts"})
      .node("Mul", {"counts", "mask"}, {"masked"})
      .node("Add", {"masked", "one"}, {"positions"})
      .node("Gather", {"words", "ids"}, {"a"})
      .named("place")
      .node("Gather", {"places", "positions"}, {"b"})
      .node("Gather", {"stored", "ids"}, {"mapped"})
      .node("Gather", {"places", "mapped"}, {"c"})
      .node("Sum", {"a", "b", "c"}, {"y"})
      .output("y");
}

TEST(IndexChecks, TheHostChecksWhatDerivesFromItsInputs) {
  const auto session = load(embeddings());
  const auto ids = [](int64_t length, int64_t id) {
    return Feeds{{"ids", Tensor(longs({1, length}, Extents(length, id)))}};
  };
  EXPECT_EQ(refusal(*session, ids(2000, 49)), "");
  const uint64_t dispatches = session->stats().dispatches;
  EXPECT_EQ(inspect::list(*session, ids(2000, 49), inspect::Listing::ir).wait().find("uint32"), std::string::npos)
      << "no report";
  EXPECT_NE(refusal(*session, ids(2001, 49)).find("\"place\" (Gather): the index 2002 is"), std::string::npos);
  EXPECT_EQ(session->stats().dispatches, 0U);
  EXPECT_EQ(refusal(*session, ids(2001, 1)), "") << "padding takes no position, which intervals cannot tell";
  EXPECT_GT(session->stats().dispatches, dispatches);
  EXPECT_EQ(refusal(*load(embeddings(), gpu(), {.refuses_bad_indices = false}), ids(2001, 50)), "");
}

ModelBuilder lookup() {
  return ModelBuilder()
      .input("at", DType::i64, {2})
      .initializer("table", ramp({4}))
      .node("Gather", {"table", "at"}, {"y"})
      .output("y");
}

TEST(IndexChecks, TheGpusReportCostsNoWait) {
  const auto device = std::make_shared<DryRunDevice>();
  const auto session = load(lookup(), device);
  const Feeds feeds = {{"at", Tensor(DType::i64, {2}, std::make_shared<Buffer>(device, 16, BufferUsage::storage))}};
  session->run(feeds, {.keep_on_gpu = {"y"}}).wait();
  EXPECT_EQ(device->counts().reads, 0U);
  session->run(feeds, {}).wait();
  EXPECT_EQ(device->counts().reads, 1U);
}

TEST(IndexChecks, AFaultBehindGpuOutputsSurfacesWhenTheyAreUsedOrAtTheNextRun) {
  const auto session = load(lookup());
  const Feeds good = {{"at", uploaded(longs({2}, {0, 3}))}}, bad = {{"at", uploaded(longs({2}, {0, 4}))}};
  const RunOptions on_gpu = {.keep_on_gpu = {"y"}};
  const Tensor spoiled = session->run(bad, on_gpu).wait()[0].tensor();
  EXPECT_NE(refusal_of([&] { download(spoiled).wait(); }).find("index 4"), std::string::npos);
  EXPECT_EQ(refusal(*session, good), "") << "the caller has been told";
  const auto negate = load(ModelBuilder().input("x", DType::f32, {2}).node("Neg", {"x"}, {"y"}).output("y"));
  EXPECT_NE(refusal(*negate, {{"x", spoiled}}), "");

  for (const RunOptions& next : {on_gpu, RunOptions()}) {
    EXPECT_EQ(refusal(*session, bad, on_gpu), "");
    EXPECT_TRUE(refusal(*session, good, next).starts_with("in an earlier run"));
    EXPECT_EQ(download(session->run(good, on_gpu).wait()[0].tensor()).wait().real(1), 3);
  }
}

TEST(IndexChecks, AFailedRunLeavesItsCacheUsable) {
  const auto session = load(ModelBuilder()
                                .input("past", DType::f32, {1, "earlier", 4})
                                .input("id", DType::i64, {1, 1})
                                .initializer("table", ramp({3, 4}))
                                .node("Gather", {"table", "id"}, {"fresh"})
                                .node("Concat", {"past", "fresh"}, {"present"}, {{"axis", 1}})
                                .node("Neg", {"fresh"}, {"logits"})
                                .output("present")
                                .output("logits"));
  const RunOptions options = {.keep_on_gpu = {"present"}};
  const auto step = [&](const Tensor& past, int64_t id) {
    return session->run({{"past", past}, {"id", uploaded(longs({1, 1}, {id}))}}, options).wait()[0].tensor();
  };
  const Tensor cache = step(ramp({1, 1, 4}), 1);
  EXPECT_THROW(step(cache, 3), Error);
  EXPECT_TRUE(download(step(cache, 2)).wait().same_content(ramp({1, 3, 4})));
}

TEST(IndexChecks, GroupQueryAttentionRefusesAContextBeyondItsTables) {
  const auto session =
      load(ModelBuilder()
               .input("qkv", DType::f32, {1, "tokens", 48})
               .input("last", DType::i32, {1})
               .input("total", DType::i32, {})
               .initializer("table", ramp({4, 8}))
               .node("com.microsoft.GroupQueryAttention", {"qkv", "", "", "", "", "last", "total", "table", "table"},
                     {"y"}, {{"num_heads", 1}, {"kv_num_heads", 1}, {"do_rotary", 1}})
               .output("y"));
  const auto prompt = [&](int64_t tokens, int64_t last) {
    return refusal(*session, {{"qkv", Tensor(HostTensor(DType::f32, {1, tokens, 48}))},
                              {"last", Tensor(HostTensor::from_integers(DType::i32, {1}, {last}))},
                              {"total", Tensor(HostTensor::from_integers(DType::i32, {}, {tokens}))}});
  };
  EXPECT_EQ(prompt(4, 3), "");
  EXPECT_NE(prompt(5, 4).find("position 4 is outside the range 0 to 3"), std::string::npos);
  EXPECT_NE(prompt(3, 3).find("seqlens_k"), std::string::npos);
}

TEST(Scatter, UpdatesOfPackedTypesThatShareAnIndexDoNotMix) {
  constexpr int64_t kUpdates = 1 << 14;
  for (const DType type : {DType::f16, DType::i8}) {
    HostTensor updates(type, {kUpdates}), indices(DType::i64, {kUpdates});
    for (int64_t i = 0; i < kUpdates; ++i) {
      updates.set_bits(i, uint64_t{1} << (i % 7));
      indices.set_integer(i, i / 4 % 8);
    }
    const auto session = load(ModelBuilder()
                                  .input("updates", updates)
                                  .initializer("data", HostTensor(type, {8}))
                                  .input("at", indices)
                                  .node("ScatterElements", {"data", "at", "updates"}, {"y"})
                                  .output("y"));
    const Datum y = session->run({{"updates", Tensor(updates)}, {"at", Tensor(indices)}}, {}).wait()[0];
    for (int64_t i = 0; i < 8; ++i) EXPECT_TRUE(std::has_single_bit(y.tensor().host->bits(i))) << name(type) << i;
  }
}

}  // namespace
}  // namespace weft::test

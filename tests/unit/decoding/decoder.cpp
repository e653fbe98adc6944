#include "unit/decoding/decoder.h"

#include "base/math.h"
#include "onnx/memory_files.h"
#include "support/compiled_formula.h"
#include "support/evaluate_model.h"

namespace weft::test {
namespace {

using namespace ir;
using namespace runtime;

HostTensor scaled(HostTensor x, double factor) {
  for (int64_t i = 0; i < x.size(); ++i) x.set_real(i, x.real(i) * factor);
  return x;
}

}  // namespace

HostTensor random_bytes(const Extents& shape, uint32_t seed) {
  HostTensor bytes = random_tensor(DType::f32, shape, seed), result(DType::u8, shape);
  for (int64_t i = 0; i < bytes.size(); ++i) result.set_bits(i, (bytes.bits(i) >> 8U) & 255U);
  return result;
}

ModelBuilder Decoder::model() const {
  ModelBuilder model;
  uint32_t seed = 0;
  const auto linear = [&](const std::string& x, int64_t depth, int64_t columns, const std::string& y) {
    const int64_t blocks = divide_up(depth, 32);
    model.initializer(y + ".codes", random_bytes({columns, blocks, 16}, ++seed))
        .initializer(y + ".scales", scaled(random_tensor(type, {columns * blocks}, ++seed), 0.03))
        .initializer(y + ".zeros", random_bytes({columns, divide_up(blocks, 2)}, ++seed))
        .initializer(y + ".bias", random_tensor(type, {columns}, ++seed))
        .node("com.microsoft.MatMulNBits",
              {x, y + ".codes", y + ".scales", has_zero_points ? y + ".zeros" : "", "", x == "n1" ? y + ".bias" : ""},
              {y}, {{"K", depth}, {"N", columns}, {"bits", 4}, {"block_size", 32}});
  };
  model.input("x", type, {"batch", "tokens", kWidth}).input("attention_mask", DType::i64, {"batch", "total"});
  for (const char* past : {"past_key", "past_value"}) model.input(past, type, {"batch", kKeyHeads, "past", kHeadSize});
  for (const char* table : {"cos", "sin"}) model.initializer(table, random_tensor(type, {kPositions, 16}, ++seed));
  model.ints("one", {1})
      .initializer("gain", random_tensor(type, {kWidth}, ++seed))
      .node("ReduceSum", {"attention_mask", "one"}, {"count"})
      .node("Sub", {"count", "one"}, {"last64"})
      .node("Cast", {"last64"}, {"last"}, {{"to", DType::i32}})
      .node("Shape", {"attention_mask"}, {"total64"}, {{"start", 1}})
      .node("Cast", {"total64"}, {"total"}, {{"to", DType::i32}})
      .node("SimplifiedLayerNormalization", {"x", "gain"}, {"n1"});
  linear("n1", kWidth, kHeads * kHeadSize, "q");
  linear("n1", kWidth, kKeyHeads * kHeadSize, "k");
  linear("n1", kWidth, kKeyHeads * kHeadSize, "v");
  std::vector<Attr> attributes = {{"num_heads", kHeads}, {"kv_num_heads", kKeyHeads}, {"do_rotary", 1}};
  attributes.insert(attributes.end(), attention_attributes.begin(), attention_attributes.end());
  ModelBuilder::Names inputs = {"q", "k", "v", "past_key", "past_value", "last", "total", "cos", "sin"};
  if (has_head_norms) {
    inputs.resize(14);
    for (const char* gain : {"q_gain", "k_gain"})
      model.initializer(inputs.emplace_back(gain), random_tensor(type, {kHeadSize}, ++seed));
  }
  model.node("com.microsoft.GroupQueryAttention", inputs, {"mixed", "key", "value"}, attributes);
  linear("mixed", kHeads * kHeadSize, kWidth, "o");
  model.node("com.microsoft.SkipLayerNormalization", {"x", "o", "gain"}, {"n2", "", "", "stream"});
  linear("n2", kWidth, kInner, "gate");
  linear("n2", kWidth, kInner, "up");
  model.node("Sigmoid", {"gate"}, {"open"})
      .node("Mul", {"gate", "open"}, {"silu"})
      .node("Mul", {"silu", "up"}, {"inner"});
  linear("inner", kInner, kWidth, "down");
  return model.node("Add", {"stream", "down"}, {"y"}).output("y").output("key").output("value");
}

Conversation::Conversation(Session& session, const Decoder& decoder, int64_t batch)
    : key(HostTensor(decoder.type, {batch, Decoder::kKeyHeads, 0, Decoder::kHeadSize})),
      value(key),
      session_(&session),
      decoder_(&decoder) {}

std::vector<HostTensor> Conversation::new_inputs(int64_t tokens, uint32_t seed) const {
  const int64_t rows = key.shape[0], total = (lengths.empty() ? length() : std::ranges::max(lengths)) + tokens;
  HostTensor mask(DType::i64, {rows, total});
  for (int64_t i = 0; i < mask.size(); ++i)
    mask.set_integer(i, lengths.empty() || i % total < lengths[i / total] + tokens ? 1 : 0);
  return {random_tensor(key.dtype, {rows, tokens, Decoder::kWidth}, seed), mask};
}

HostTensor Conversation::step(int64_t tokens, uint32_t seed) {
  const std::vector<HostTensor> inputs = new_inputs(tokens, seed);
  const Feeds feeds = {
      {"x", Tensor(inputs[0])}, {"attention_mask", Tensor(inputs[1])}, {"past_key", key}, {"past_value", value}};
  const std::vector<Datum> outputs = session_->run(feeds, {.keep_on_gpu = {"key", "value"}}).wait();
  key = outputs[1].tensor();
  value = outputs[2].tensor();
  for (int64_t& count : lengths) count += tokens;
  return *outputs[0].tensor().host;
}

std::string Conversation::checked_step(int64_t tokens, uint32_t seed) {
  std::vector<HostTensor> inputs = new_inputs(tokens, seed);
  inputs.insert(inputs.end(), {download(key).wait(), download(value).wait()});
  const std::vector<HostTensor> expected = evaluate_model(decoder_->model().bytes(), inputs);
  std::string found = difference(step(tokens, seed), expected[0], key.dtype);
  if (found.empty()) found = difference(download(key).wait(), expected[1], key.dtype);
  return found.empty() ? difference(download(value).wait(), expected[2], key.dtype) : found;
}

std::unique_ptr<Session> open(const Decoder& decoder, std::shared_ptr<Device> device, SessionOptions options) {
  const auto files = std::make_shared<onnx::MemoryFiles>(decoder.model().bytes());
  return Session::create(std::move(device), files, std::move(options)).wait();
}

}  // namespace weft::test

#pragma once

#include "runtime/session.h"
#include "support/model_builder.h"

namespace weft::test {

ir::HostTensor random_bytes(const ir::Extents& shape, uint32_t seed);

// One layer of a decoder in the model builder's style, with 4-bit weights. No size fills a tile.
struct Decoder {
  static constexpr int64_t kWidth = 160, kHeads = 6, kKeyHeads = 2, kHeadSize = 48, kInner = 96, kPositions = 640;

  ir::DType type = ir::DType::f32;
  bool has_zero_points = false;
  std::vector<Attr> attention_attributes = {};
  bool has_head_norms = false;

  // x, attention_mask, past_key, past_value -> y, key, value.
  ModelBuilder model() const;
};

// A generation loop, which leaves the cache on the GPU and feeds it back.
class Conversation {
 public:
  Conversation(runtime::Session& session, const Decoder& decoder, int64_t batch = 1);

  int64_t length() const { return key.shape[2]; }
  // Adds tokens, and gives y.
  ir::HostTensor step(int64_t tokens, uint32_t seed);
  // The same, and compares every output with the CPU evaluator's. Returns the first difference, or "".
  std::string checked_step(int64_t tokens, uint32_t seed);

  runtime::Tensor key, value;
  // How many tokens each row has, unless they fill the cache.
  std::vector<int64_t> lengths;

 private:
  std::vector<ir::HostTensor> new_inputs(int64_t tokens, uint32_t seed) const;

  runtime::Session* session_;
  const Decoder* decoder_;
};

std::unique_ptr<runtime::Session> open(const Decoder& decoder, std::shared_ptr<runtime::Device> device,
                                       runtime::SessionOptions options = {.warm_up = false});

}  // namespace weft::test

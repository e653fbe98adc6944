#include "runtime/state/cache.h"

#include <gtest/gtest.h>

#include "ir/evaluate.h"
#include "passes/layout/caches.h"
#include "runtime/device/dry_run_device.h"
#include "support/compiled_formula.h"
#include "support/gpu.h"
#include "unit/decoding/decoder.h"

namespace weft::test {
namespace {

using namespace ir;
using namespace runtime;

// The first entries of each of a cache's matrices.
HostTensor prefix(const Tensor& cache, int64_t length) {
  const HostTensor whole = download(cache).wait();
  Graph graph;
  const Value x = input(graph, 0, cache.dtype, Shape(cache.shape.begin(), cache.shape.end()));
  return evaluate({slice(x, 2, 0, length).node()}, {.inputs = std::span(&whole, 1)})[0];
}

TEST(Cache, SixHundredTokensAreRightAndMakeObjectsOnlyWhenCapacityChanges) {
  const Decoder decoder;
  const auto session = open(decoder, gpu());
  for (const int64_t batch : {1, 2}) {
    Conversation talk(*session, decoder, batch);
    ASSERT_EQ(talk.checked_step(7, 0), "");
    ASSERT_EQ(talk.checked_step(1, 1), "");
    const HostTensor start = download(talk.key).wait();
    const uint64_t pipelines = session->stats().pipelines, variants = session->stats().variants;
    while (talk.length() < 600) {
      const Stats before = session->stats();
      const int64_t length = talk.length();
      const bool grows = length % passes::kCacheStep == 0;
      if (grows || length % passes::kCacheStep == passes::kCacheStep - 1 || length % 97 == 0) {
        ASSERT_EQ(talk.checked_step(1, length), "") << "after " << length;
      } else {
        talk.step(1, length);
      }
      ASSERT_EQ(session->stats().bind_groups != before.bind_groups, grows) << "after " << length;
      ASSERT_TRUE(grows || session->stats().buffers == before.buffers) << "after " << length;
    }
    EXPECT_EQ(session->stats().pipelines, pipelines);
    EXPECT_EQ(session->stats().variants, variants);
    EXPECT_TRUE(prefix(talk.key, 8).same_content(start));
  }
}

TEST(Cache, AForkLeavesThePastAndBothBranchesRight) {
  const Decoder decoder{.type = DType::f16};
  const auto session = open(decoder, gpu());
  Conversation trunk(*session, decoder);
  trunk.step(9, 0);
  const HostTensor past = download(trunk.key).wait();
  Conversation first = trunk, second = trunk;
  ASSERT_EQ(first.checked_step(1, 1), "");
  const HostTensor first_keys = download(first.key).wait();
  ASSERT_EQ(second.checked_step(1, 2), "");
  EXPECT_EQ(first.key.gpu, trunk.key.gpu);
  EXPECT_NE(second.key.gpu, trunk.key.gpu);
  EXPECT_TRUE(download(trunk.key).wait().same_content(past));
  EXPECT_TRUE(download(first.key).wait().same_content(first_keys));

  trunk.key = trunk.value = {};
  for (uint32_t seed = 3; seed < 7; ++seed) ASSERT_EQ((seed % 2 == 0 ? first : second).checked_step(1, seed), "");
}

TEST(Cache, TakesSeveralTokensAndAPastFromAnywhere) {
  const Decoder decoder;
  const auto session = open(decoder, gpu());
  Conversation talk(*session, decoder);
  talk.step(6, 0);
  const auto buffer = talk.key.gpu;
  ASSERT_EQ(talk.checked_step(5, 1), "");
  EXPECT_EQ(talk.key.gpu, buffer);

  const Tensor callers = densely(talk.value);
  const HostTensor values = download(talk.value).wait();
  talk.key = download(talk.key).wait();
  talk.value = callers;
  ASSERT_EQ(talk.checked_step(1, 2), "");
  EXPECT_NE(talk.value.gpu, callers.gpu);
  EXPECT_TRUE(download(callers).wait().same_content(values));

  talk.value = talk.key;
  EXPECT_EQ(talk.checked_step(1, 3), "") << "one tensor as both pasts";
}

TEST(Cache, OutgrowingABindingFallsBackToCopies) {
  const Decoder decoder;
  Target target = gpu()->info().target;
  target.limits.max_binding_size = 128 << 10;
  const auto session = open(decoder, with_target(gpu(), target));
  Conversation talk(*session, decoder);
  talk.key = talk.value = random_tensor(DType::f32, {1, Decoder::kKeyHeads, 255, Decoder::kHeadSize}, 1);
  ASSERT_EQ(talk.checked_step(1, 0), "");
  EXPECT_TRUE(talk.key.cache);
  ASSERT_EQ(talk.checked_step(1, 1), "");
  EXPECT_FALSE(talk.key.cache);
}

TEST(Cache, AStepReadsBackOnlyItsResultAndALongContextCompilesNothing) {
  const Decoder decoder;
  const auto device = std::make_shared<DryRunDevice>();
  const auto session = open(decoder, device);
  Conversation talk(*session, decoder);
  talk.step(20, 0);
  talk.step(1, 0);
  const DryRunDevice::Counts before = device->counts();
  talk.step(1, 0);
  EXPECT_EQ(device->counts().reads - before.reads, 1U);
  talk.key = talk.value = HostTensor(DType::f32, {1, Decoder::kKeyHeads, Decoder::kPositions - 1, Decoder::kHeadSize});
  talk.step(1, 0);
  EXPECT_EQ(session->stats().variants, 2U);
}

}  // namespace
}  // namespace weft::test

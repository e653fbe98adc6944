#include "runtime/state/cache.h"

#include <gtest/gtest.h>

#include <cstring>

#include "ir/evaluate.h"
#include "onnx/memory_files.h"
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

std::unique_ptr<Session> open_large_caches(std::shared_ptr<Device> device, int count) {
  ModelBuilder model;
  model.input("x", DType::f32, {1, 32, 1, 1024});
  for (int i = 0; i < count; ++i) {
    model.input(format("past{}", i), DType::f32, {1, 32, "past", 1024})
        .node("Concat", {format("past{}", i), "x"}, {format("present{}", i)}, {{"axis", 2}})
        .output(format("present{}", i));
  }
  return Session::create(std::move(device), std::make_shared<onnx::MemoryFiles>(model.bytes()), {.warm_up = false})
      .wait();
}

// Adds an entry to each cache.
std::vector<Datum> extended(Session& session, const std::vector<Datum>& caches, const HostTensor& entry) {
  Feeds feeds = {{"x", Tensor(entry)}};
  for (size_t i = 0; i < caches.size(); ++i) feeds[format("past{}", i)] = caches[i];
  return session.run(feeds, {.keep_state_on_gpu = true}).wait();
}

TEST(Cache, LargeOnesAreNotHeldTwiceWhenTheyGrow) {
  constexpr int kCount = 24;
  constexpr uint64_t kBytesEach = 32U << 20U;
  const auto device = std::make_shared<DryRunDevice>();
  const auto session = open_large_caches(device, kCount);
  const HostTensor entry(DType::f32, {1, 32, 1, 1024});
  std::vector<Datum> caches(kCount, Tensor(HostTensor::uninitialized(DType::f32, {1, 32, 255, 1024})));
  for (int step = 0; step < 2; ++step) caches = extended(*session, caches, entry);
  EXPECT_LE(device->counts().peak_bytes, (2 * kCount + 3) * kBytesEach);
}

TEST(Cache, EarlierTensorsKeepTheirValuesWhenALargeOneGrows) {
  const auto session = open_large_caches(gpu(), 3);
  HostTensor start(DType::f32, {1, 32, 255, 1024});
  for (int64_t i = 0; i < start.size(); i += 997) start.set_real(i, static_cast<double>(i));
  const HostTensor entry = random_tensor(DType::f32, {1, 32, 1, 1024}, 1);
  const std::vector<Datum> full = extended(*session, std::vector<Datum>(3, Tensor(start)), entry);
  const HostTensor before = download(full[2].tensor()).wait();
  const std::vector<Datum> grown = extended(*session, full, entry);
  EXPECT_EQ(grown[2].tensor().gpu, full[2].tensor().gpu);
  EXPECT_TRUE(download(full[2].tensor()).wait().same_content(before));
  const HostTensor after = download(grown[2].tensor()).wait();
  constexpr size_t kEntryBytes = 4096;
  for (size_t matrix = 0; matrix < 32; ++matrix) {
    const std::byte* own = &after.bytes()[matrix * 257 * kEntryBytes];
    EXPECT_EQ(std::memcmp(own, &before.bytes()[matrix * 256 * kEntryBytes], 256 * kEntryBytes), 0);
    EXPECT_EQ(std::memcmp(own + 256 * kEntryBytes, &entry.bytes()[matrix * kEntryBytes], kEntryBytes), 0);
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

// A cache of a fixed size, or one that grows, with rows of these lengths and junk after them.
Conversation resumed(Session& session, const Decoder& decoder, int64_t size, std::vector<int64_t> lengths) {
  Conversation talk(session, decoder);
  const Extents shape = {std::ssize(lengths), Decoder::kKeyHeads, size, Decoder::kHeadSize};
  talk.key = random_tensor(decoder.type, shape, 1);
  talk.value = random_tensor(decoder.type, shape, 2);
  talk.lengths = std::move(lengths);
  return talk;
}

TEST(Cache, FixedSizesAndRaggedRowsAreExtendedInPlace) {
  const Decoder decoder{.type = DType::f16};
  const auto session = open(decoder, gpu());
  using Rows = std::vector<int64_t>;
  for (const auto& [size, lengths] : {std::pair(300, Rows{252}), {300, Rows{9, 252, 100}}, {252, Rows{252, 3}}}) {
    Conversation talk = resumed(*session, decoder, size, lengths);
    ASSERT_EQ(talk.checked_step(1, 0), "");
    const Tensor first = talk.key;
    const HostTensor first_keys = download(first).wait();
    for (uint32_t seed = 1; seed < 7; ++seed) {
      const auto buffer = talk.key.gpu;
      const bool grows = std::ranges::max(talk.lengths) == passes::kCacheStep;
      ASSERT_EQ(talk.checked_step(1, seed), "") << size << " at " << seed;
      EXPECT_EQ(talk.key.gpu != buffer, grows) << size << " at " << seed;
    }
    const auto buffer = talk.key.gpu;
    ASSERT_EQ(talk.checked_step(3, 7), "");
    EXPECT_EQ(talk.key.gpu, buffer);
    EXPECT_TRUE(download(first).wait().same_content(first_keys));
  }
}

TEST(Cache, RowsMayBeCutShortForkedOrSkipped) {
  const Decoder decoder;
  const auto session = open(decoder, gpu());
  Conversation talk = resumed(*session, decoder, 24, {0, 0});
  ASSERT_EQ(talk.checked_step(8, 0), "");
  talk.lengths = {8, 5};
  ASSERT_EQ(talk.checked_step(1, 1), "");
  Conversation fork = talk;
  ASSERT_EQ(talk.checked_step(1, 2), "");
  const HostTensor keys = download(talk.key).wait();
  ASSERT_EQ(fork.checked_step(1, 3), "");
  for (const std::vector<int64_t>& lengths : {std::vector<int64_t>{4, 12}, {6, 6}, {7, 2}, {23, 3}}) {
    fork.lengths = lengths;
    ASSERT_EQ(fork.checked_step(1, 4), "") << lengths[0];
  }
  EXPECT_TRUE(download(talk.key).wait().same_content(keys));
}

TEST(Cache, AFixedSizeCostsNoMoreThanOneThatGrows) {
  const Decoder decoder;
  const auto session = open(decoder, std::make_shared<DryRunDevice>());
  Conversation growing(*session, decoder), fixed = resumed(*session, decoder, Decoder::kPositions, {20});
  growing.step(20, 0);
  growing.step(1, 0);
  const uint64_t dispatches = session->stats().dispatches;
  fixed.step(1, 0);
  const Stats before = session->stats();
  for (int i = 0; i < 20; ++i) fixed.step(1, 0);
  EXPECT_EQ(session->stats().dispatches, dispatches);
  EXPECT_EQ(session->stats().bind_groups, before.bind_groups);
  EXPECT_EQ(session->stats().variants, before.variants);
  EXPECT_EQ(fixed.key.gpu->size(), growing.key.gpu->size());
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

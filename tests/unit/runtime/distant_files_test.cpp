// A load from a server, where each round trip is slow and the file arrives from start to end.
#include <gtest/gtest.h>

#include <deque>
#include <random>
#include <set>

#include "onnx/memory_files.h"
#include "runtime/weights/identical_weights.h"
#include "support/compiled_formula.h"
#include "support/evaluate_model.h"
#include "support/gpu.h"
#include "support/model_builder.h"

namespace weft::test {
namespace {

using ir::DType;

// The reads that were foreseen together share a round trip.
class DistantFiles : public onnx::MemoryFiles {
 public:
  using MemoryFiles::MemoryFiles;

  void foresee(std::span<const onnx::FileRange> ranges, onnx::Urgency urgency) override {
    foreseen_.assign(ranges.begin(), ranges.end());
    round_trips += ranges.empty() ? 0 : 1;
    for (const onnx::FileRange& range : ranges) {
      if (urgency == onnx::Urgency::in_turn) weight_offsets.push_back(range.offset);
    }
  }

  void keep_only(std::span<const onnx::FileRange> ranges) override {
    for (const onnx::FileRange& range : ranges) kept_offsets.insert(range.offset);
  }

  Task<> read(onnx::FileRange range, std::byte* destination) override {
    if (!foreseen_.empty() && foreseen_[0].offset == range.offset && foreseen_[0].length == range.length) {
      foreseen_.pop_front();
    } else {
      ++round_trips;
    }
    return MemoryFiles::read(range, destination);
  }

  int round_trips = 0;
  std::vector<uint64_t> weight_offsets;
  std::multiset<uint64_t> kept_offsets;

 private:
  std::deque<onnx::FileRange> foreseen_;
};

// Returns the round trips. Each weight must be found where it is.
int read_weights_of(const std::vector<int64_t>& sizes) {
  ModelBuilder builder;
  for (size_t i = 0; i < sizes.size(); ++i) {
    ir::HostTensor weight(DType::u8, {sizes[i]});
    std::ranges::fill(weight.bytes(), static_cast<std::byte>(i));
    builder.initializer(format("w{}", i), weight).output(format("w{}", i));
  }
  DistantFiles files(builder.bytes());
  const onnx::Model model = onnx::read_model(files).wait();
  EXPECT_EQ(model.weights.size(), sizes.size());
  for (size_t i = 0; const onnx::Weight& weight : model.weights) {
    const auto bytes = files.bytes({0, weight.offset, static_cast<uint64_t>(sizes[i])});
    EXPECT_EQ(std::ranges::count(bytes, static_cast<std::byte>(i)), sizes[i]) << weight.name;
    ++i;
  }
  return files.round_trips;
}

TEST(DistantFiles, TheHeadersOfRepeatedLayersAreGuessed) {
  std::vector<int64_t> sizes;
  for (int layer = 0; layer < 20; ++layer) sizes.insert(sizes.end(), {40'000, 5000, 90'000, 60'000});
  EXPECT_LE(read_weights_of(sizes), 20) << "for 60 weights that are longer than a read";
}

TEST(DistantFiles, WrongGuessesCostNoRoundTrip) {
  for (unsigned seed = 0; seed < 10; ++seed) {
    std::mt19937 random(seed);
    std::vector<int64_t> sizes(40);
    for (int64_t& size : sizes) size = 4100 + 6100 * static_cast<int64_t>(random() % 6);
    EXPECT_LE(read_weights_of(sizes), 41) << "seed " << seed;
  }
}

TEST(DistantFiles, SmallTensorsInExternalDataAreReadTogether) {
  ModelBuilder builder;
  std::vector<std::byte> data;
  for (uint64_t i = 0; i < 30; ++i) {
    builder.external(format("t{}", i), DType::u8, {}, "data", i).output(format("t{}", i));
    data.push_back(static_cast<std::byte>(i + 1));
  }
  DistantFiles files(builder.bytes());
  files.add("data", data);
  const onnx::Model model = onnx::read_model(files).wait();
  EXPECT_EQ(files.round_trips, 2);
  for (int i = 0; i < 30; ++i)
    EXPECT_EQ(std::get<ir::HostTensor>(model.initializers.at(format("t{}", i))).integer(0), i + 1);
}

TEST(DistantFiles, CopiesAreToldFromWeightsThatDifferInOnePlace) {
  constexpr int64_t kSize = 2000;
  ModelBuilder builder;
  for (int copy = 0; copy < 10; ++copy) {
    for (const int64_t place : {int64_t{0}, kSize / 2, kSize - 2, kSize - 1}) {
      ir::HostTensor weight(DType::f32, {kSize});
      weight.set_real(place, 1);
      builder.initializer(format("w{}_{}", copy, place), weight).output(format("w{}_{}", copy, place));
    }
  }
  DistantFiles files(builder.bytes());
  onnx::Model model = onnx::read_model(files).wait();
  runtime::merge_identical_weights(model, files).wait();
  ASSERT_EQ(model.weights.size(), 4U);
  for (const auto& [name, initializer] : model.initializers) {
    const std::string& original = model.weights[std::get<onnx::WeightSlot>(initializer).index].name;
    EXPECT_EQ(original, "w0" + name.substr(2));
  }
}

TEST(DistantFiles, WeightsAreUploadedInTheOrderOfTheFile) {
  ModelBuilder builder;
  for (const std::string name : {"q", "k", "v", "last", "first"})
    builder.initializer(name, random_tensor(DType::f32, {40, 40}, name[0]));
  builder.input("x", DType::f32, {3, 40}).node("MatMul", {"x", "first"}, {"h"});
  for (const std::string name : {"q", "k", "v"}) builder.node("MatMul", {"h", name}, {"h" + name});
  builder.node("Sum", {"hq", "hk", "hv"}, {"sum"}).node("MatMul", {"sum", "last"}, {"y"}).output("y");
  const auto files = std::make_shared<DistantFiles>(builder.bytes());
  const auto session = runtime::Session::create(gpu(), files, {}).wait();
  EXPECT_EQ(files->weight_offsets.size(), 5U);
  EXPECT_TRUE(std::ranges::is_sorted(files->weight_offsets));

  const ir::HostTensor x = random_tensor(DType::f32, {3, 40}, 1);
  const auto outputs = session->run({{"x", runtime::Tensor(x)}}, {}).wait();
  EXPECT_EQ(difference(*outputs[0].tensor().host, evaluate_model(builder.bytes(), {x})[0], DType::f32), "");
}

TEST(DistantFiles, EachWeightThatIsKeptIsReadOnce) {
  ModelBuilder builder;
  builder.input("x", DType::f32, {3, 256}).initializer("unused", random_tensor(DType::f32, {40, 40}, 1));
  // The scales are copies of one weight, which the joined product then holds twice.
  for (const std::string name : {"q", "k"}) {
    builder.initializer(name, random_bytes({256, 8, 16}, name[0]))
        .initializer(name + "_scales", random_tensor(DType::f32, {256 * 8}, 2))
        .node("com.microsoft.MatMulNBits", {"x", name, name + "_scales"}, {name + "_y"},
              {{"K", 256}, {"N", 256}, {"bits", 4}, {"block_size", 32}})
        .output(name + "_y");
  }
  const auto files = std::make_shared<DistantFiles>(builder.bytes());
  const auto session = runtime::Session::create(gpu(), files, {}).wait();
  EXPECT_EQ(std::multiset(files->weight_offsets.begin(), files->weight_offsets.end()), files->kept_offsets);
  EXPECT_GE(files->kept_offsets.size(), 3U);

  const ir::HostTensor x = random_tensor(DType::f32, {3, 256}, 1);
  const auto outputs = session->run({{"x", runtime::Tensor(x)}}, {}).wait();
  EXPECT_EQ(difference(*outputs[1].tensor().host, evaluate_model(builder.bytes(), {x})[1], DType::f32), "");
}

}  // namespace
}  // namespace weft::test

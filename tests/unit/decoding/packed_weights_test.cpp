#include <gtest/gtest.h>

#include "base/math.h"
#include "inspect/profile.h"
#include "onnx/memory_files.h"
#include "support/compiled_formula.h"
#include "support/evaluate_model.h"
#include "support/gpu.h"
#include "unit/decoding/decoder.h"

namespace weft::test {
namespace {

using namespace ir;
using namespace runtime;

enum class Zeros : uint8_t { none, packed, real };

struct Packing {
  int64_t bits = 4, block = 32;
  Zeros zeros = Zeros::none;
};

constexpr int64_t kDepth = 256;

void add_product(ModelBuilder& model, const std::string& x, const std::string& y, int64_t columns, Packing packing) {
  const auto [bits, block, zeros] = packing;
  const int64_t blocks = kDepth / block;
  const auto seed = static_cast<uint32_t>(mix_all(0, y));
  model.initializer(y + ".codes", random_bytes({columns, blocks, block * bits / 8}, seed))
      .initializer(y + ".scales", random_tensor(DType::f32, {columns, blocks}, seed))
      .initializer(y + ".zeros", zeros == Zeros::real ? random_tensor(DType::f32, {columns, blocks}, seed + 1)
                                                      : random_bytes({columns, divide_up(blocks * bits, 8)}, seed + 1))
      .node("com.microsoft.MatMulNBits", {x, y + ".codes", y + ".scales", zeros == Zeros::none ? "" : y + ".zeros"},
            {y}, {{"K", kDepth}, {"N", columns}, {"bits", bits}, {"block_size", block}})
      .output(y);
}

class Loaded {
 public:
  explicit Loaded(const ModelBuilder& model, std::shared_ptr<Device> device = gpu())
      : model_(model),
        session_(
            Session::create(std::move(device), std::make_shared<onnx::MemoryFiles>(model.bytes()), {.warm_up = false})
                .wait()) {}

  Stats stats() const { return session_->stats(); }
  std::string kinds(const HostTensor& x) const {
    std::string found;
    for (const inspect::KernelProfile& kernel : inspect::profile(*session_, {{"x", Tensor(x)}}).wait())
      found += kernel.kind == "map" ? "" : kernel.kind + " ";
    return found;
  }
  void expect_right(const HostTensor& x) const {
    const std::vector<HostTensor> expected = evaluate_model(model_.bytes(), {x});
    const std::vector<Datum> outputs = session_->run({{"x", Tensor(x)}}, {}).wait();
    for (size_t i = 0; i < expected.size(); ++i)
      EXPECT_EQ(difference(*outputs[i].tensor().host, expected[i], DType::f32), "") << "output " << i;
  }

 private:
  const ModelBuilder& model_;
  std::unique_ptr<Session> session_;
};

TEST(PackedWeights, SiblingsBecomeOneProductInEveryPacking) {
  for (const Packing packing : {Packing{2, 64, Zeros::packed}, Packing{4, 16, Zeros::none},
                                Packing{4, 128, Zeros::real}, Packing{8, 32, Zeros::packed}}) {
    SCOPED_TRACE(format("{} bits in blocks of {}", packing.bits, packing.block));
    ModelBuilder model;
    model.input("x", DType::f32, {"rows", kDepth});
    add_product(model, "x", "a", 301, packing);
    add_product(model, "x", "b", 70, packing);
    const Loaded loaded(model);
    for (const int64_t rows : {1, 9}) loaded.expect_right(random_tensor(DType::f32, {rows, kDepth}, 1));
    EXPECT_EQ(loaded.kinds(random_tensor(DType::f32, {1, kDepth}, 1)), "matmul_dots ");
  }
}

TEST(PackedWeights, AKernelWithManyQuantisedOperandsHasSomeDecodedForIt) {
  ModelBuilder model;
  ModelBuilder::Names parts = {"x"};
  model.input("x", DType::f32, {2, 2048});
  for (uint32_t i = 0; i < 4; ++i) {
    const std::string name = parts.emplace_back(format("w{}", i));
    model.initializer(name + ".codes", random_bytes({8, 2048}, i))
        .initializer(name + ".scales", random_tensor(DType::f32, {2048}, i))
        .initializer(name + ".zeros", random_bytes({2048}, i + 4))
        .node("DequantizeLinear", {name + ".codes", name + ".scales", name + ".zeros"}, {name});
  }
  model.node("Concat", parts, {"y"}, {{"axis", 0}}).output("y");
  Loaded(model, with_target(gpu(), {})).expect_right(random_tensor(DType::f32, {2, 2048}, 1));
}

TEST(PackedWeights, SiblingsOfUnlikePackingsAreRight) {
  ModelBuilder model;
  model.input("x", DType::f32, {1, kDepth});
  add_product(model, "x", "a", 40, {});
  add_product(model, "x", "b", 40, {.bits = 8});
  add_product(model, "x", "c", 40, {.block = 64, .zeros = Zeros::packed});
  Loaded(model).expect_right(random_tensor(DType::f32, {1, kDepth}, 1));
}

TEST(PackedWeights, ATableThatIsAlsoTheOutputMatrixIsStoredOnceEvenBeyondABinding) {
  constexpr int64_t kRows = 1000;
  ModelBuilder packed, plain;
  packed.input("x", DType::i64, {"tokens"})
      .ints("shape", {kRows, kDepth / 2})
      .node("Reshape", {"y.codes", "shape"}, {"table"})
      .node("com.microsoft.GatherBlockQuantized", {"table", "x", "y.scales"}, {"embedded"}, {{"block_size", 32}});
  add_product(packed, "embedded", "y", kRows, {});
  plain.input("x", DType::i64, {"tokens"})
      .initializer("table", random_tensor(DType::f32, {kRows, 40}, 1))
      .node("Gather", {"table", "x"}, {"embedded"})
      .node("Transpose", {"table"}, {"matrix"})
      .node("MatMul", {"embedded", "matrix"}, {"y"})
      .output("y");
  const Target small{.limits = {.max_binding_size = 64 << 10}};
  for (const ModelBuilder* model : {&packed, &plain}) {
    const Loaded loaded(*model, with_target(gpu(), small));
    loaded.expect_right(HostTensor::from_integers(DType::i64, {1}, {kRows - 1}));
    loaded.expect_right(HostTensor::from_integers(DType::i64, {5}, {0, 999, 400, 512, 7}));
    EXPECT_NEAR(loaded.stats().weight_bytes, 160'000, 1000);
  }
}

}  // namespace
}  // namespace weft::test

#include "ops/quantization/packed_weights.h"

#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/families.h"
#include "ops/formulas.h"
#include "ops/math/small_floats.h"
#include "ops/quantization/quantized.h"

namespace weft::ops {
namespace {

// Each of these spells its weight as a formula over the packed bytes, which the compiler inlines where it is read.

Value matmul_nbits(Node& n) {
  return plus_input(n, 5, matrix_product(n.input(0), transpose(nbits_weights(n, {})), accuracy_of(n)));
}

// The 16 levels of bitsandbytes' FP4 and NF4 formats.
std::vector<double> bnb4_levels(int64_t type) {
  if (type == 0)
    return {0, 1.0 / 192,  2.0 / 3,  1,  1.0 / 3,  0.5,  1.0 / 6,  0.25,
            0, -1.0 / 192, -2.0 / 3, -1, -1.0 / 3, -0.5, -1.0 / 6, -0.25};
  if (type != 1) malformed("quant_type is {}; use 0 for FP4 or 1 for NF4", type);
  return {-1,
          -0.6961928009986877,
          -0.5250730514526367,
          -0.39491748809814453,
          -0.28444138169288635,
          -0.18477343022823334,
          -0.09105003625154495,
          0,
          0.07958029955625534,
          0.16093020141124725,
          0.24611230194568634,
          0.33791524171829224,
          0.44070982933044434,
          0.5626170039176941,
          0.7229568362236023,
          1};
}

// The blocks run across the rows of the whole matrix, and a byte's high half comes first.
Value matmul_bnb4(Node& n) {
  const Shape shape = {positive_attr(n, "N"), positive_attr(n, "K")};
  n.ignore_attr("training_mode");
  const Value pairs = unpack(unsqueeze(flattened(n.input(1)), 1), 4);
  const Value codes = slice(flattened(reversed(pairs, 1)), 0, 0, product(shape));
  const Value levels =
      constant(n.graph(), HostTensor::from_reals(DType::f32, {16}, bnb4_levels(n.int_attr("quant_type"))));
  const Value scales = per_block(flattened(n.input(2)), 0, positive_attr(n, "block_size"), product(shape));
  const Value weights = convert(reshape(dequantize(gather(levels, {codes}), scales, {}), shape), n.input(0).dtype());
  return matrix_product(n.input(0), n.flag_attr("transB", true) ? transpose(weights) : weights);
}

Value gather_block_quantized(Node& n) {
  Value data = input_of_rank_at_least(n, 0, 1), scales = input_of_rank(n, 2, data.rank());
  Value zeros = n.has_input(3) ? input_of_rank(n, 3, data.rank()) : Value();
  const int gathered = data.axis(n.int_attr("gather_axis", 0));
  int blocked = data.axis(n.int_attr("quantize_axis", 1));
  const int64_t bits = n.int_attr("bits", 4);
  const bool is_one_block = n.int_attr("block_size", 128) == 0;
  const int64_t block_size = is_one_block ? fixed(larger(data.dim(blocked), 1)) : positive_attr(n, "block_size", 128);
  // Small floats may share a scale along the other axes.
  if (category(data.dtype()) == Category::encoded) {
    Shape blocks = data.shape();
    blocks[blocked] = scales.dim(blocked);
    scales = broadcast(scales, blocks);
  }
  if (!is_integer(n.input(1).dtype())) invalid("the indices are {}; they must be integers", name(n.input(1).dtype()));
  const Value indices = saturated(n.input(1));
  Value is_in_range;
  const auto pick_rows = [&](Value x) {
    const Value rows = from_end(indices, x.dim(gathered));
    if (!is_in_range) is_in_range = (rows >= 0) & (rows < as_index(n.graph(), x.dim(gathered)));
    return take(x, gathered, rows);
  };
  // Where whole blocks are gathered, only they are dequantized.
  const bool gathers_blocks = gathered != blocked;
  if (gathers_blocks) {
    if (blocked > gathered) blocked += n.input(1).rank() - 1;
    data = pick_rows(data);
    scales = pick_rows(scales);
    if (zeros) zeros = pick_rows(zeros);
  }
  const bool is_packed = data.dtype() == DType::u8;
  if (is_packed && blocked != data.rank() - 1) invalid("uint8 data must be quantized along its last axis");
  const auto spread = [&](Value x) {
    return x ? broadcast(per_block(x, blocked, block_size, data.dim(blocked)), data.shape()) : x;
  };
  const Value y = is_packed ? dequantize_blocks(data, scales, zeros, bits, block_size)
                            : dequantize(data, spread(scales), spread(zeros));
  const Value picked = gathers_blocks ? y : pick_rows(y);
  // The schema gives zeros for an index out of range.
  return convert(select(placed(is_in_range, gathered, picked.rank()), picked, 0), scales.dtype());
}

constexpr Operator kOperators[] = {
    {"GatherBlockQuantized", 1, gather_block_quantized, kMicrosoft},
    {"MatMulBnb4", 1, matmul_bnb4, kMicrosoft},
    {"MatMulNBits", 1, matmul_nbits, kMicrosoft},
};

}  // namespace

Value nbits_weights(Node& n, const Shape& stack) {
  const int64_t depth = positive_attr(n, "K"), columns = positive_attr(n, "N");
  if (n.flag_attr("weight_prepacked")) unsupported("prepacked weights are not implemented; export plain ones");
  const auto by_column = [&](size_t index) {
    return reshape(n.input(index), joined({stack, {columns, n.input(index).size() / (product(stack) * columns)}}));
  };
  const Value blocks = n.has_input(4) ? input_of_rank(n, 4, 1) : Value();
  if (blocks) n.check_range(blocks, 0, by_column(2).dim(-1) - 1, "entry of g_idx", "export the model again");
  const Value weights = dequantize_blocks(by_column(1), by_column(2), n.has_input(3) ? by_column(3) : Value(),
                                          n.int_attr("bits", 4), positive_attr(n, "block_size"), blocks);
  return slice(convert(weights, n.input(0).dtype()), -1, 0, depth);
}

Family packed_weights_operators() { return kOperators; }

}  // namespace weft::ops

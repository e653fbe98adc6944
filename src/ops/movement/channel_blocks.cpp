// ORT's operators on channels in blocks. Here their activations keep the plain order, with the channels padded to whole
// blocks, so only the filters need rearranging. The domain's pools and Upsample are in those families.
#include "onnx/channel_blocks.h"

#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/families.h"
#include "ops/formulas.h"
#include "ops/vision/convolving.h"

namespace weft::ops {
namespace {

int64_t channel_block(Node& n) {
  if (!n.has_attr("block_size")) {
    unsupported(
        "ORT laid out this model's filters for one processor, and the file does not show which; use the original "
        "model, or save it at the level ORT_ENABLE_EXTENDED");
  }
  return positive_attr(n, "block_size");
}

Value reorder_input(Node& n) {
  const Value x = move_axis(input_of_rank(n, 0, 4), n.flag_attr("channels_last") ? 3 : 1, 1);
  const int64_t block = channel_block(n);
  return pad_axis(x, 1, 0, ceil_div(x.dim(1), block) * block - x.dim(1), 0);
}

Value reorder_output(Node& n) {
  const Value x = slice(input_of_rank(n, 0, 4), 1, 0, positive_attr(n, "channels"));
  return move_axis(x, 1, n.flag_attr("channels_last") ? 3 : 1);
}

// The filters are stored as [output blocks, input blocks, height, width, inputs in a block, outputs in a block].
Value blocked_conv(Node& n) {
  const Value stored = input_of_rank(n, 1, 4);
  const Dim block = channel_block(n), inputs = is_less(stored.dim(1), block) ? 1 : block;
  const Value blocks =
      reshape(stored, {stored.dim(0) / block, stored.dim(1) / inputs, stored.dim(2), stored.dim(3), inputs, block});
  const Value w = reshape(permute(blocks, {0, 5, 1, 4, 2, 3}), stored.shape());
  return fused_activation(n, plus_input(n, 3, with_bias(n, 2, convolve(n, input_of_rank(n, 0, 4), w))));
}

constexpr Operator kOperators[] = {
    {"Conv", 1, blocked_conv, onnx::kBlockedDomain},
    {"ReorderInput", 1, reorder_input, onnx::kBlockedDomain},
    {"ReorderOutput", 1, reorder_output, onnx::kBlockedDomain},
};

}  // namespace

Family channel_blocks_operators() { return kOperators; }

}  // namespace weft::ops

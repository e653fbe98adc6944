#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/families.h"
#include "ops/formulas.h"
#include "ops/quantization/quantized.h"

namespace weft::ops {
namespace {

// Mixtures of experts. Each token reads the weights of only the experts that it chose.

struct Routing {
  Value experts;  // [tokens, k]
  Value shares;   // [tokens, k]
};

Routing route(Node& n) {
  if (n.flag_attr("use_sparse_mixer")) unsupported("use_sparse_mixer is not implemented; export with softmax routing");
  const Value logits = widened(input_of_rank(n, 1, 2));
  const Value experts = slice(argsort_descending(logits, 1), 1, 0, positive_attr(n, "k", 1));
  // QMoE may weigh the experts by another tensor than the one that chooses them.
  const Value weights = n.has_input(14) ? widened(n.input(14)) : softmax(logits, {1});
  check_shape("router_weights", weights, logits.shape());
  const Value shares = take_along(weights, 1, experts);
  return {experts, n.flag_attr("normalize_routing_weights") ? shares / reduce_sum(shares, {1}) : shares};
}

// One linear layer of the chosen experts: [tokens, k, outputs, inputs], and a bias unless there is none.
struct Layer {
  Value weights, bias;
};

Value chosen(Node& n, size_t index, Value experts) {
  return n.has_input(index) ? take(input_of_rank_at_least(n, index, 2), 0, experts) : Value();
}

Layer float_layer(Node& n, size_t layer, Value experts) {
  return {chosen(n, 2 + 2 * layer, experts), chosen(n, 3 + 2 * layer, experts)};
}

Layer quantized_layer(Node& n, size_t layer, Value experts) {
  if (n.string_attr("quant_type", "int") != "int" || n.int_attr("weights_prepacked", 0) == 1)
    unsupported("float4, float8 and prepacked weights are not implemented; export plain integer weights");
  n.ignore_attr("accuracy_level");  // A lower bound.
  const int64_t bits =
      positive_attr(n, format("fc{}_expert_weight_bits", layer + 1), positive_attr(n, "expert_weight_bits", 4));
  const size_t first = 2 + 3 * layer;
  if (!n.has_input(first)) return {};
  const Value bytes = chosen(n, first, experts);
  Value scales = take(input_of_rank_at_least(n, first + 1, 2), 0, experts), zeros = chosen(n, 11 + layer, experts);
  if (scales.rank() == 3) {  // One block spans each row, and the zero points are packed across rows.
    if (zeros) zeros = unsqueeze(cast(slice(unpack(zeros, bits), -1, 0, scales.dim(2)), DType::f32), 3);
    scales = unsqueeze(scales, 3);
  }
  const int64_t block_size = n.int_attr("block_size", 0) > 0 && scales.dim(3) != 1
                                 ? positive_attr(n, "block_size")
                                 : std::max<int64_t>(fixed(bytes.dim(-1)) * 8 / bits, 1);
  return {dequantize_blocks(bytes, scales, zeros, bits, block_size), chosen(n, first + 2, experts)};
}

// Takes and gives [tokens, k, features]. As a sum it reads each weight in place; matmul would store a copy per token.
Value project(const Layer& layer, Value x) {
  if (!layer.weights || layer.weights.rank() != 4) invalid("each layer needs weights of [experts, outputs, inputs]");
  const Value y = squeeze(reduce_sum(unsqueeze(x, 2) * widened(layer.weights), {3}), 3);
  return layer.bias ? y + broadcast(widened(layer.bias), y.shape()) : y;
}

// `linear` is the third layer's result, if there is one.
Value activate(Node& n, Value x, Value linear) {
  const std::string type =
      choice_attr(n, "activation_type", {"relu", "gelu", "silu", "swiglu", "geglu", "relu2", "identity"});
  const float alpha = n.float_attr("activation_alpha", 1), beta = n.float_attr("activation_beta", 0);
  const float limit = n.float_attr("swiglu_limit", 3e38F);
  const bool is_interleaved = n.int_attr("swiglu_fusion", 0) != 2;
  const bool limits_result = n.flag_attr("swiglu_limit_after_activation");
  if (!type.ends_with("glu")) {
    const Value y = type == "relu"    ? max(x, 0)
                    : type == "relu2" ? max(x, 0) * max(x, 0)
                    : type == "gelu"  ? tanh_gelu(x)
                    : type == "silu"  ? silu(x)
                                      : x;
    return linear ? y * linear : y;
  }
  if (!linear) {
    const Dim half = x.dim(2) / 2;
    const Value pairs = is_interleaved ? split_axis(x, 2, {half, 2}) : transpose(split_axis(x, 2, {2, half}));
    x = pick(pairs, 3, 0);
    linear = pick(pairs, 3, 1);
  }
  if (type == "geglu") return tanh_gelu(x) * linear;
  const auto swish = [&](Value gate) { return gate * sigmoid(alpha * gate); };
  return (limits_result ? min(swish(x), limit) : swish(min(x, limit))) * (clamp(linear, -limit, limit) + beta);
}

template <Layer (*kLayer)(Node&, size_t, Value)>
Value mixture(Node& n) {
  const Value input = input_of_rank_at_least(n, 0, 2);
  const auto [experts, shares] = route(n);
  const Value x = reshape(widened(input), {experts.dim(0), 1, input.dim(-1)});
  const Layer third = kLayer(n, 2, experts);
  const Value hidden = activate(n, project(kLayer(n, 0, experts), x), third.weights ? project(third, x) : Value());
  const Value y = reduce_sum(project(kLayer(n, 1, experts), hidden) * unsqueeze(shares, 2), {1});
  return reshape(cast(y, input.dtype()), input.shape());
}

Value grouped_matmul(Node& n) {
  const Value x = input_of_rank(n, 0, 2), groups = as_int32(input_of_rank(n, 2, 2));
  const Value weights = n.flag_attr("transB") ? input_of_rank(n, 1, 3) : transpose(input_of_rank(n, 1, 3));
  n.check_range(n.input(2), 0, weights.dim(0) - 1);
  check_shape("the input", x, {groups.dim(0), weights.dim(2)});
  if (n.has_input(3)) check_shape("the bias", n.input(3), {weights.dim(0), weights.dim(1)});
  return cast(project({take(weights, 0, groups), chosen(n, 3, groups)}, unsqueeze(widened(x), 1)), x.dtype());
}

constexpr Operator kOperators[] = {
    {"GroupedMatMul", 29, grouped_matmul},
    {"MoE", 1, mixture<float_layer>, kMicrosoft},
    {"QMoE", 1, mixture<quantized_layer>, kMicrosoft},
};

}  // namespace

Family experts_operators() { return kOperators; }

}  // namespace weft::ops

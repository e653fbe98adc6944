#include <functional>

#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/families.h"
#include "ops/formulas.h"
#include "ops/language/expert_blocks.h"
#include "ops/quantization/packed_weights.h"
#include "ops/quantization/quantized.h"

namespace weft::ops {
namespace {

// Mixtures of experts, as stacks of matmuls whose right operands are picked from the experts' weights.

struct Routing {
  Value experts;  // [tokens, k]
  Value shares;   // [tokens, k]
};

Routing route(Node& n) {
  if (n.flag_attr("use_sparse_mixer")) unsupported("use_sparse_mixer is not implemented; export with softmax routing");
  const Value logits = widened(input_of_rank(n, 1, 2));
  const Value experts = slice(argsort_descending(logits, 1), 1, 0, positive_attr(n, "k", 1));
  const bool normalizes = n.flag_attr("normalize_routing_weights");
  if (normalizes && !n.has_input(14)) return {experts, softmax(take_along(logits, 1, experts), {1})};
  // QMoE may weigh the experts by another tensor than the one that chooses them.
  const Value weights = n.has_input(14) ? widened(n.input(14)) : softmax(logits, {1});
  check_shape("router_weights", weights, logits.shape());
  const Value shares = take_along(weights, 1, experts);
  return {experts, normalizes ? shares / reduce_sum(shares, {1}) : shares};
}

// One linear layer of every expert.
struct Layer {
  Value weights;  // [experts, outputs, inputs]
  Value bias;     // [experts, outputs], if there is one.
  Accuracy accuracy;

  Layer outputs(const Dim& first, const Dim& count, int64_t step) const {
    return {slice(weights, 1, first, count, step), bias ? slice(bias, 1, first, count, step) : bias, accuracy};
  }
};

Layer checked_layer(Value weights, Value bias, const Dim& experts, Accuracy accuracy = Accuracy::full) {
  if (weights.rank() != 3 || !is_equal(weights.dim(0), experts))
    invalid("each layer needs weights of [{} experts, outputs, inputs]", experts.hint());
  if (bias) check_shape("the bias", bias, sub_shape(weights.shape(), 0, 2));
  return {weights, bias, accuracy};
}

Layer float_layer(Node& n, size_t layer) {
  if (!n.has_input(2 + 2 * layer)) return {};
  return checked_layer(n.input(2 + 2 * layer), optional_input(n, 3 + 2 * layer), n.input(1).dim(1));
}

Layer quantized_layer(Node& n, size_t layer) {
  if (n.string_attr("quant_type", "int") != "int" || n.int_attr("weights_prepacked", 0) == 1)
    unsupported("float4, float8 and prepacked weights are not implemented; export plain integer weights");
  const int64_t bits =
      positive_attr(n, format("fc{}_expert_weight_bits", layer + 1), positive_attr(n, "expert_weight_bits", 4));
  const size_t first = 2 + 3 * layer;
  if (!n.has_input(first)) return {};
  const Value bytes = input_of_rank(n, first, 3);
  Value scales = input_of_rank_at_least(n, first + 1, 2), zeros = optional_input(n, 11 + layer);
  if (scales.rank() == 2) {  // One block spans each row, and the zero points are packed across rows.
    if (zeros) zeros = unsqueeze(cast(slice(unpack(zeros, bits), -1, 0, scales.dim(1)), DType::f32), 2);
    scales = unsqueeze(scales, 2);
  }
  const int64_t block_size = n.int_attr("block_size", 0) > 0 && scales.dim(2) != 1
                                 ? positive_attr(n, "block_size")
                                 : std::max<int64_t>(fixed(bytes.dim(-1)) * 8 / bits, 1);
  const Value weights = cast(dequantize_blocks(bytes, scales, zeros, bits, block_size), n.input(0).dtype());
  return checked_layer(weights, optional_input(n, first + 2), n.input(1).dim(1), accuracy_of(n));
}

// Takes and gives [blocks..., rows, features].
Value project(const Layer& layer, Value x, const ExpertBlocks& blocks) {
  if (!layer.weights) invalid("the weights of a layer are missing");
  const Value y = widened(matmul(x, transpose(take(layer.weights, 0, blocks.owners())), layer.accuracy));
  return layer.bias ? y + unsqueeze(take(widened(layer.bias), 0, blocks.owners()), -2) : y;
}

// The last layer and the weighted sum of a token's experts, as one product whose depth runs through them all.
Value project_and_mix(const Layer& layer, Value x, const Routing& routing, DType type) {
  const Value shares = unsqueeze(routing.shares, 2);
  const Value terms = unsqueeze(merge_axes(cast(x * unsqueeze(shares, 3), type), 1, 3), 1);
  const Value weights = merge_axes(transpose(take(layer.weights, 0, routing.experts)), 1, 2);
  const Value y = widened(matmul(terms, weights, layer.accuracy));
  return layer.bias ? y + reduce_sum(take(widened(layer.bias), 0, routing.experts) * shares, {1}) : y;
}

// `linear` is the third layer, if there is one.
Value hidden_values(Node& n, Layer gate, Layer linear, const std::function<Value(const Layer&)>& through) {
  const std::string type =
      choice_attr(n, "activation_type", {"relu", "gelu", "silu", "swiglu", "geglu", "relu2", "identity"});
  const float alpha = n.float_attr("activation_alpha", 1), beta = n.float_attr("activation_beta", 0);
  const float limit = n.float_attr("swiglu_limit", 3e38F);
  const bool is_interleaved = n.int_attr("swiglu_fusion", 0) != 2;
  const bool limits_result = n.flag_attr("swiglu_limit_after_activation");
  // As two products, the halves of a fused layer meet in an epilogue.
  if (type.ends_with("glu") && gate.weights && !linear.weights) {
    const Dim half = gate.weights.dim(1) / 2;
    if (!is_equal(gate.weights.dim(1), 2 * half)) invalid("a fused gate needs an even number of outputs");
    linear = gate.outputs(is_interleaved ? 1 : half, half, is_interleaved ? 2 : 1);
    gate = gate.outputs(0, half, is_interleaved ? 2 : 1);
  }
  const Value x = through(gate), factor = linear.weights ? through(linear) : Value();
  if (type == "swiglu") {
    const auto swish = [&](Value y) { return y * sigmoid(alpha * y); };
    return (limits_result ? min(swish(x), limit) : swish(min(x, limit))) * (clamp(factor, -limit, limit) + beta);
  }
  const Value y = type == "relu"                      ? max(x, 0)
                  : type == "relu2"                   ? max(x, 0) * max(x, 0)
                  : type == "gelu" || type == "geglu" ? tanh_gelu(x)
                  : type == "silu"                    ? silu(x)
                                                      : x;
  return factor ? y * factor : y;
}

template <Layer (*kLayer)(Node&, size_t)>
Value mixture(Node& n) {
  const Value input = input_of_rank_at_least(n, 0, 2);
  const Routing routing = route(n);
  const auto& [experts, shares] = routing;
  const ExpertBlocks blocks(experts, n.input(1).dim(1));
  const Value x = blocks.spread(reshape(input, {experts.dim(0), input.dim(-1)}));
  const Layer first = kLayer(n, 0), second = kLayer(n, 1), third = kLayer(n, 2);
  const Value hidden = hidden_values(n, first, third, [&](const Layer& layer) { return project(layer, x, blocks); });
  if (!blocks.are_sorted() && second.weights)
    return reshape(cast(project_and_mix(second, hidden, routing, input.dtype()), input.dtype()), input.shape());
  const Value y = blocks.collect(cast(project(second, cast(hidden, input.dtype()), blocks), input.dtype()));
  return reshape(cast(reduce_sum(widened(y) * unsqueeze(shares, 2), {1}), input.dtype()), input.shape());
}

Value grouped_matmul(Node& n) {
  const Value x = input_of_rank(n, 0, 2), groups = as_int32(input_of_rank(n, 2, 2));
  const Value weights = n.flag_attr("transB") ? input_of_rank(n, 1, 3) : transpose(input_of_rank(n, 1, 3));
  n.check_range(n.input(2), 0, weights.dim(0) - 1);
  check_shape("the input", x, {groups.dim(0), weights.dim(2)});
  const ExpertBlocks blocks(groups, weights.dim(0));
  const Layer layer = checked_layer(weights, optional_input(n, 3), weights.dim(0));
  return blocks.collect(cast(project(layer, blocks.spread(x), blocks), x.dtype()));
}

// The operators of a traced loop that has been rolled up (onnx/experts/roll_up.h). Their last input is the choices,
// [tokens, k], and their rows are those in order.

Value choices_of(Node& n, size_t index) { return as_int32(input_of_rank(n, index, 2)); }

// Like NonZero's result for [k, tokens].
Value choice_pairs(Node& n) {
  const Value choices = choices_of(n, 0);
  const auto along = [&](int axis) { return flattened(coordinate(n.graph(), choices.shape(), axis)); };
  return cast(stack({along(1), along(0)}, 0), DType::i64);
}

Value expert_bias(Node& n) { return take(input_of_rank(n, 0, 2), 0, flattened(choices_of(n, 1))); }

Value apply_to_choices(Node& n, Value weights, size_t bias, Accuracy accuracy) {
  const Dim& experts = weights.dim(0);
  const Value x = input_of_rank(n, 0, 2), choices = flattened(choices_of(n, 6));
  check_shape("the input", x, {choices.size(), weights.dim(2)});
  const ExpertBlocks blocks(unsqueeze(min(choices, as_index(n.graph(), experts - 1)), 1), experts);
  const Layer layer = checked_layer(weights, optional_input(n, bias), experts, accuracy);
  return squeeze(blocks.collect(cast(project(layer, blocks.spread(x), blocks), x.dtype())), 1);
}

Value expert_gemm(Node& n) {
  for (const char* plain : {"transA", "alpha", "beta"}) n.ignore_attr(plain);
  const Value weights = input_of_rank(n, 1, 3);
  return apply_to_choices(n, n.flag_attr("transB") ? weights : transpose(weights), 2, Accuracy::full);
}

Value expert_matmul_nbits(Node& n) {
  const Value weights = nbits_weights(n, {input_of_rank_at_least(n, 1, 2).dim(0)});
  return apply_to_choices(n, weights, 5, accuracy_of(n));
}

// A choice beyond the experts had no turn.
Value add_choices(Node& n) {
  const Value terms = input_of_rank(n, 0, 2), choices = choices_of(n, 2);
  const Value has_turn = unsqueeze(choices < as_index(n.graph(), positive_attr(n, "experts")), 2);
  const Value sum = squeeze(reduce_sum(select(has_turn, widened(split_axis(terms, 0, choices.shape())), 0), {1}), 1);
  return n.input(1) + cast(sum, terms.dtype());
}

constexpr Operator kOperators[] = {
    {"AddChoices", 1, add_choices, kOwnDomain},
    {"ChoicePairs", 1, choice_pairs, kOwnDomain},
    {"ExpertBias", 1, expert_bias, kOwnDomain},
    {"ExpertGemm", 1, expert_gemm, kOwnDomain},
    {"ExpertMatMulNBits", 1, expert_matmul_nbits, kOwnDomain},
    {"GroupedMatMul", 29, grouped_matmul},
    {"MoE", 1, mixture<float_layer>, kMicrosoft},
    {"QMoE", 1, mixture<quantized_layer>, kMicrosoft},
};

}  // namespace

Family experts_operators() { return kOperators; }

}  // namespace weft::ops

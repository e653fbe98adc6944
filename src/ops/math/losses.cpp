#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/families.h"
#include "ops/formulas.h"

namespace weft::ops {
namespace {

// Input 1 holds the labels, and input 2 any weights of the classes.
Value loss_of(Node& n, Value log_probabilities) {
  const Value labels = n.input(1);
  check_shape("the target", labels,
              joined({{log_probabilities.dim(0)}, sub_shape(log_probabilities.shape(), 2, log_probabilities.rank())}));
  const Value is_ignored = n.has_attr("ignore_index")
                               ? equal(labels, size_scalar(n.graph(), labels.dtype(), n.int_attr("ignore_index")))
                               : scalar(n.graph(), DType::boolean, 0);
  const Dim& classes = log_probabilities.dim(1);
  n.check_range(select(is_ignored, 0, labels), -classes, classes - 1, "label");
  const Value chosen = from_end(labels, classes);
  if (n.has_input(2)) check_shape("the weights", n.input(2), {classes});
  Value losses = -squeeze(take_along(log_probabilities, 1, unsqueeze(chosen, 1)), 1);
  Value weights = n.has_input(2) ? take(widened(n.input(2)), 0, chosen)
                                 : broadcast(scalar(n.graph(), losses.dtype(), 1), labels.shape());
  losses = select(is_ignored, 0, losses * weights);
  weights = select(is_ignored, 0, weights);
  const auto total = [](Value x) { return reshape(reduce_sum(x, axis_range(0, x.rank())), {}); };
  const std::string reduction = choice_attr(n, "reduction", {"mean", "sum", "none"});
  if (reduction != "none") losses = reduction == "sum" ? total(losses) : total(losses) / total(weights);
  return cast(losses, n.input(0).dtype());
}

Results softmax_cross_entropy(Node& n) {
  const Value log_probabilities = log_softmax(widened(n.input(0)), {1});
  return {loss_of(n, log_probabilities), cast(log_probabilities, n.input(0).dtype())};
}

constexpr Operator kOperators[] = {
    {"NegativeLogLikelihoodLoss", 12, [](Node& n) { return loss_of(n, widened(input_of_rank_at_least(n, 0, 2))); }},
    {"SoftmaxCrossEntropyLoss", 12, softmax_cross_entropy},
};

}  // namespace

Family losses_operators() { return kOperators; }

}  // namespace weft::ops

#include "ops/language/expert_blocks.h"

#include "ops/arrange.h"

namespace weft::ops {

ExpertBlocks::ExpertBlocks(Value choices, const Dim& experts) : owners_(choices) {
  constexpr int64_t kRowStep = 32;  // The height of the smallest tiles.
  const Dim count = choices.size();
  if (specializes_for_at_most(count, 2 * experts) || fixed(experts) == 0) return;
  Graph& graph = choices.graph();
  const int64_t expert_count = fixed(experts);
  const Dim rows = ceil_div(count, expert_count * kRowStep) * kRowStep, blocks = count / rows + expert_count;
  const Value height = as_index(graph, rows);
  const auto count_true = [](Value x) { return squeeze(reduce_sum(cast(x, DType::i32), {1}), 1); };

  const Value chosen = flattened(choices), order = argsort(chosen, 0);
  const Value load = count_true(equal(unsqueeze(chosen, 0), positions(graph, expert_count, 0, 2)));
  const Value own_blocks = (load + height - 1) / height, block_ends = scan(own_blocks, 0, Reduction::sum);
  // The padding rows before each expert's first.
  const Value padding = (block_ends - own_blocks) * height - (scan(load, 0, Reduction::sum) - load);

  owners_ = count_true(unsqueeze(block_ends, 0) <= positions(graph, blocks, 0, 2));
  // A padding row repeats some token, and nothing reads its result.
  const Value row = positions(graph, blocks, 0, 2) * height + positions(graph, rows, 1, 2);
  token_of_row_ = take(order, 0, row - unsqueeze(take(padding, 0, owners_), 1)) / as_index(graph, choices.dim(1));
  const Value row_of_sorted = iota(graph, count) + take(padding, 0, take(chosen, 0, order));
  row_of_choice_ =
      reshape(scatter(zeros(graph, DType::i32, {count}), {order}, row_of_sorted, Reduction::replace), choices.shape());
}

Value ExpertBlocks::spread(Value x) const {
  return token_of_row_ ? take(x, 0, token_of_row_) : unsqueeze(unsqueeze(x, 1), 1);
}

Value ExpertBlocks::collect(Value y) const {
  return row_of_choice_ ? take(merge_axes(y, 0, 2), 0, row_of_choice_) : squeeze(y, 2);
}

}  // namespace weft::ops

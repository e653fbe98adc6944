#pragma once

#include "ops/node.h"

namespace weft::ops {

// Arranges tokens in blocks of rows that each go to one expert, so that a mixture's layer is a stack of matmuls.
//
// With few tokens, each choice is a block of one row, and only the chosen weights are read. With many, the choices are
// sorted by expert and each expert's last block is padded. Either way there are at most twice as many blocks as
// experts, and no size depends on the choices, so nothing is read back.
class ExpertBlocks {
 public:
  // `choices` is [tokens, k].
  ExpertBlocks(Value choices, const Dim& experts);

  // Each block's expert.
  Value owners() const { return owners_; }
  // Otherwise the blocks are [tokens, k].
  bool are_sorted() const { return static_cast<bool>(token_of_row_); }
  // From [tokens, features] to [blocks..., rows, features].
  Value spread(Value x) const;
  // From that to [tokens, k, features].
  Value collect(Value y) const;

 private:
  Value owners_;
  // Both are empty unless the choices are sorted.
  Value token_of_row_, row_of_choice_;
};

}  // namespace weft::ops

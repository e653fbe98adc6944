#pragma once

#include "kernels/emit/hooks.h"

namespace weft::kernels {

// What the tiers for attention have in common. All use an online softmax, and never store the scores.

// Whether the group is attention that extends no cache before it reads it.
inline bool is_plain_attention(const Group& group) {
  const auto is_other = [&](const Group::Output& output) { return output.node != group.root; };
  return group.kind == Group::Kind::attention && std::ranges::none_of(group.outputs, is_other);
}

struct AttentionOperands {
  explicit AttentionOperands(const Group& group);

  Matrices queries, keys, values, result;  // Each key is a row.
  int64_t key_size, value_size;
};

// Defines the hooks load_q, load_k, load_v and score, and the sizes that go with them.
void define_attention_operands(Shader& shader, const AttentionOperands& operands);

// Defines `normalizer`, of attention_softmax.wgsl.
void define_normalizer(Shader& shader);

// Finishes a kernel whose workgroups take tiles of queries through the keys, `value_splits` of them for each tile.
void finish_flash_attention(Shader& shader, int64_t tile_queries, int64_t threads, int64_t value_splits = 1);

}  // namespace weft::kernels

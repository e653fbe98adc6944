// For the kernels that keep no tile of the right operand. Hook: load_b (see hooks.h).

fn load_block(batch: u32, k_quad: u32, quad: u32) -> array<Quad, 4> {
  var loaded: Block;
  @unroll for (var i = 0u; i < 4u; i++) {
    let k = k_quad * 4u + i;
    if (BY_COLUMN != 0u) {
      loaded[i] = load_b(batch, min(quad * 4u + i, column_count() - 1u), k_quad);
    } else if (depth() % 4u == 0u || k < depth()) {
      loaded[i] = load_b(batch, k, quad);
    } else {
      loaded[i] = Quad();
    }
  }
  return rows_of(loaded);
}

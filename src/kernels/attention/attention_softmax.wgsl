// The end of an online softmax. Hook: load_sink (see hooks.h).

// The factor for a query's sums, whose weights are relative to the score `reference` and add up to `total`.
fn normalizer(batch: u32, query: u32, reference: f32, total: f32) -> f32 {
  if (HAS_SINK == 0u) { return select(1.0 / total, 0.0, MASKED_ROWS_ARE_ZERO != 0u && total == 0.0); }
  let sink = load_sink(batch, query, 0u).x;
  let top = max(reference, sink);
  let decay = exp(reference - top);
  return decay / (total * decay + exp(sink - top));
}

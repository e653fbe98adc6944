// Adds up the partial results of a split-K product, and runs the epilogue.
// Hooks: load_partial, store (see hooks.h).

fn run(group: u32, thread: u32) {
  let place = group * THREADS + thread;
  let quads = row_count() * column_quads();
  let batch = place / quads;
  if (batch >= batch_count()) { return; }
  var sum = Quad();
  for (var split = 0u; split < split_count(); split++) {
    sum += load_partial((batch * split_count() + split) * quads + place % quads);
  }
  store(batch, place % quads / column_quads(), place % column_quads(), sum);
}

// Adds up the partial results of a matmul whose depth was split, and runs the epilogue.
// Hooks: load_part, store (see hooks.h).

fn run(group: u32, thread: u32) {
  let place = group * THREADS + thread;
  let quads = row_count() * column_quads();
  let batch = place / quads;
  if (batch >= batch_count()) { return; }
  var sum = Quad();
  for (var part = 0u; part < part_count(); part++) {
    sum += load_part((batch * part_count() + part) * quads + place % quads);
  }
  store(batch, place % quads / column_quads(), place % column_quads(), sum);
}

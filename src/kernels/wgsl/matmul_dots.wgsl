// Matmul of a few rows with a right operand that is stored column by column, as 4-bit weights are. A TEAM of invocations
// shares each quad of the result, and each takes whole runs of the depth, so that one load brings a block of weights.
// Hooks: dot_of_run(batch, row, column, run), store (see hooks.h).

var<workgroup> partial_sums: array<Quad, TEAM * TEAMS>;

fn run(group: u32, thread: u32) {
  let batch = group / (row_tiles() * column_tiles());
  let row = group % row_tiles();
  let quad = group / row_tiles() % column_tiles() * TEAMS + thread / TEAM;

  var sum = Quad();
  for (var at = thread % TEAM; at < RUNS; at += TEAM) {
    for (var i = 0u; i < LANES; i++) {
      sum[i] += dot_of_run(batch, row, min(quad * 4u + i, column_count() - 1u), at);
    }
  }
  partial_sums[thread] = sum;
  workgroupBarrier();

  if (thread % TEAM != 0u || quad >= column_quads()) { return; }
  for (var i = 1u; i < TEAM; i++) { sum += partial_sums[thread + i]; }
  store(batch, row, quad, sum);
}

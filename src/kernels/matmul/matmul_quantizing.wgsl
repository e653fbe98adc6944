// Matmul of a few rows that are costly to load, with one matrix. A workgroup computes STEP_QUADS quads of its ROWS rows
// at a time into workgroup memory, each once. SLICES invocations share the depth of each patch of ROWS x 1 quads.
// Hooks: load_a, load_b, store (see hooks.h).

const STEP_QUADS = THREADS;

// Holds the rows, and in the end the slices' sums.
var<workgroup> scratch: array<Quad, THREADS * ROWS>;

fn run(group: u32, thread: u32) {
  let first_row = group % row_tiles() * ROWS;
  let first_quad = group / row_tiles() * ACROSS;
  let x = thread % ACROSS;
  let slice = thread / ACROSS;
  // Rows and columns past the end repeat the last, and are never stored.
  let quad = min(first_quad + x, column_quads() - 1u);

  var sums: array<Quad, ROWS>;
  for (var start = 0u; start < depth_runs(); start += STEP_QUADS) {
    let count = min(STEP_QUADS, depth_runs() - start);
    const TEAM = THREADS / ROWS;
    for (var i = thread % TEAM; i < count; i += TEAM) {
      scratch[thread / TEAM * STEP_QUADS + i] = load_a(0u, min(first_row + thread / TEAM, row_count() - 1u), start + i);
    }
    workgroupBarrier();
    for (var step = slice; step < count; step += SLICES) {
      let b = load_block(0u, start + step, quad);
      @unroll for (var r = 0u; r < ROWS; r++) {
        sums[r] = add_product(sums[r], scratch[r * STEP_QUADS + step], b);
      }
    }
    workgroupBarrier();
  }

  @unroll for (var r = 0u; r < ROWS; r++) {
    scratch[(slice * ROWS + r) * ACROSS + x] = sums[r];
  }
  workgroupBarrier();

  let row = first_row + slice;
  if (slice < ROWS && row < row_count() && first_quad + x < column_quads()) {
    var sum = Quad();
    @unroll for (var i = 0u; i < SLICES; i++) {
      sum += scratch[i * ROWS * ACROSS + thread];
    }
    store(0u, row, quad, sum);
  }
}

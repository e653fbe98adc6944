// Matmul of a few rows that are costly to load, with one matrix. A workgroup stages CHUNK_QUADS quads of its ROWS rows
// at a time, so that it computes each element once. SLICES invocations share the depth of each patch of ROWS x 1 quads.
// Hooks: load_a, load_b, store (see hooks.h).

const THREADS = ACROSS * SLICES;
const CHUNK_QUADS = THREADS;

// Holds the staged rows, and in the end the slices' sums.
var<workgroup> scratch: array<vec4f, THREADS * ROWS>;

fn run(group: u32, thread: u32) {
  let first_row = group % row_tiles() * ROWS;
  let first_quad = group / row_tiles() * ACROSS;
  let x = thread % ACROSS;
  let slice = thread / ACROSS;
  // Rows and columns past the end repeat the last, and are never stored.
  let quad = min(first_quad + x, column_quads() - 1u);

  var sums: array<vec4f, ROWS>;
  for (var start = 0u; start < depth_quads(); start += CHUNK_QUADS) {
    let count = min(CHUNK_QUADS, depth_quads() - start);
    const TEAM = THREADS / ROWS;
    for (var i = thread % TEAM; i < count; i += TEAM) {
      scratch[thread / TEAM * CHUNK_QUADS + i] = load_a(0u, min(first_row + thread / TEAM, row_count() - 1u), start + i);
    }
    workgroupBarrier();
    for (var step = slice; step < count; step += SLICES) {
      var b: array<vec4f, 4>;
      for (var i = 0u; i < LANES; i++) {
        let k = (start + step) * 4u + i;
        if (depth() % 4u == 0u || k < depth()) { b[i] = load_b(0u, k, quad); } else { b[i] = vec4f(); }
      }
      for (var r = 0u; r < ROWS; r++) {
        let a = scratch[r * CHUNK_QUADS + step];
        sums[r] = sums[r] + a.x * b[0] + a.y * b[1] + a.z * b[2] + a.w * b[3];
      }
    }
    workgroupBarrier();
  }

  for (var r = 0u; r < ROWS; r++) {
    scratch[(slice * ROWS + r) * ACROSS + x] = sums[r];
  }
  workgroupBarrier();

  let row = first_row + slice;
  if (slice < ROWS && row < row_count() && first_quad + x < column_quads()) {
    var sum = vec4f();
    for (var i = 0u; i < SLICES; i++) {
      sum += scratch[i * ROWS * ACROSS + thread];
    }
    store(0u, row, quad, sum);
  }
}

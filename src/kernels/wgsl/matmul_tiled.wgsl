// Matmul for results that fill the GPU with tiles. A workgroup of ACROSS x DOWN invocations stages STEP_QUADS quads of
// depth in workgroup memory at a time, and each keeps ROWS_EACH x QUADS_EACH quads of the result in registers.
// Hooks: load_a, load_b, store (see hooks.h). With BY_COLUMN, load_b reads the right operand's transpose, and each
// 4 x 4 block of its tile is transposed too.

const THREADS = ACROSS * DOWN;
const TILE_ROWS = DOWN * ROWS_EACH;
const TILE_QUADS = ACROSS * QUADS_EACH;

var<workgroup> a_tile: array<Quad, TILE_ROWS * STEP_QUADS>;
var<workgroup> b_tile: array<Quad, STEP_QUADS * 4u * TILE_QUADS>;

// Rows and columns past the end repeat the last, and are never stored. Depth past the end is zeros.
fn fetch_a(batch: u32, first_row: u32, first_k_quad: u32, slot: u32) -> Quad {
  let k_quad = first_k_quad + slot % STEP_QUADS;
  let a = load_a(batch, min(first_row + slot / STEP_QUADS, row_count() - 1u), min(k_quad, depth_quads() - 1u));
  return select(Quad(), a, depth_quads() % STEP_QUADS == 0u || k_quad < depth_quads());
}

fn fetch_b(batch: u32, first_quad: u32, first_k_quad: u32, slot: u32) -> Quad {
  if (BY_COLUMN != 0u) {
    let k_quad = first_k_quad + slot % STEP_QUADS;
    let b = load_b(batch, min(first_quad * 4u + slot / STEP_QUADS, column_count() - 1u), min(k_quad, depth_quads() - 1u));
    return select(Quad(), b, depth_quads() % STEP_QUADS == 0u || k_quad < depth_quads());
  }
  let k = first_k_quad * 4u + slot / TILE_QUADS;
  let b = load_b(batch, min(k, depth() - 1u), min(first_quad + slot % TILE_QUADS, column_quads() - 1u));
  return select(Quad(), b, depth() % (STEP_QUADS * 4u) == 0u || k < depth());
}

fn run(group: u32, thread: u32) {
  let batch = group / (row_tiles() * column_tiles());
  let first_row = group / column_tiles() % row_tiles() * TILE_ROWS;
  let first_quad = group % column_tiles() * TILE_QUADS;
  let x = thread % ACROSS;
  let y = thread / ACROSS;

  var sums: array<Quad, ROWS_EACH * QUADS_EACH>;
  var next_a: array<Quad, A_LOADS>;
  var next_b: array<Quad, B_LOADS>;
  for (var i = 0u; i < A_LOADS; i++) {
    next_a[i] = fetch_a(batch, first_row, 0u, thread + i * THREADS);
  }
  for (var i = 0u; i < B_LOADS; i++) {
    next_b[i] = fetch_b(batch, first_quad, 0u, thread + i * THREADS);
  }

  for (var k_quad = 0u; k_quad < depth_quads(); k_quad += STEP_QUADS) {
    for (var i = 0u; i < A_LOADS; i++) {
      a_tile[thread + i * THREADS] = next_a[i];
    }
    for (var i = 0u; i < B_LOADS; i++) {
      let slot = thread + i * THREADS;
      let column = slot / STEP_QUADS;
      b_tile[select(slot, (slot % STEP_QUADS * 4u + column % 4u) * TILE_QUADS + column / 4u, BY_COLUMN != 0u)] = next_b[i];
    }
    workgroupBarrier();

    // The next step's loads are in flight while this one multiplies.
    for (var i = 0u; i < A_LOADS; i++) {
      next_a[i] = fetch_a(batch, first_row, k_quad + STEP_QUADS, thread + i * THREADS);
    }
    for (var i = 0u; i < B_LOADS; i++) {
      next_b[i] = fetch_b(batch, first_quad, k_quad + STEP_QUADS, thread + i * THREADS);
    }

    for (var step = 0u; step < STEP_QUADS; step++) {
      var b: array<Block, QUADS_EACH>;
      for (var q = 0u; q < QUADS_EACH; q++) {
        let at = step * 4u * TILE_QUADS + q * ACROSS + x;
        b[q] = rows_of(Block(b_tile[at], b_tile[at + TILE_QUADS], b_tile[at + 2u * TILE_QUADS], b_tile[at + 3u * TILE_QUADS]));
      }
      for (var r = 0u; r < ROWS_EACH; r++) {
        let a = a_tile[(r * DOWN + y) * STEP_QUADS + step];
        for (var q = 0u; q < QUADS_EACH; q++) {
          sums[r * QUADS_EACH + q] = add_product(sums[r * QUADS_EACH + q], a, b[q]);
        }
      }
    }
    workgroupBarrier();
  }

  for (var r = 0u; r < ROWS_EACH; r++) {
    for (var q = 0u; q < QUADS_EACH; q++) {
      let row = first_row + r * DOWN + y;
      let quad = first_quad + q * ACROSS + x;
      if (row < row_count() && quad < column_quads()) { store(batch, row, quad, sums[r * QUADS_EACH + q]); }
    }
  }
}

// Matmul on subgroup matrices (tensor cores) of M x N x K, with f16 operands and f32 sums. TEAMS_DOWN x TEAMS_ACROSS
// subgroups each keep DOWN x ACROSS matrices of the result. The operands pass through workgroup memory, which lets the
// hooks prepare them, and so does the result on its way to the epilogue. Hooks: load_a, load_b, store (see hooks.h).
// With BY_COLUMN, load_b reads the right operand's transpose, and its tile is laid out like the left one's.

const TEAMS = TEAMS_DOWN * TEAMS_ACROSS;
const TILE_ROWS = TEAMS_DOWN * DOWN * M;
const TILE_QUADS = TEAMS_ACROSS * ACROSS * N / 4u;
const STEP_QUADS = STEPS * K / 4u;
// Padded, so that the rows of a matrix fall in different banks.
const A_STRIDE = STEP_QUADS + 2u;
const B_WIDTH = select(TILE_QUADS, STEP_QUADS, BY_COLUMN != 0u);
const B_STRIDE = B_WIDTH + 2u;
const STRIP_QUADS = ACROSS * N / 4u;

alias Left = subgroup_matrix_left<f16, K, M>;
alias Right = subgroup_matrix_right<f16, N, K>;
alias Sums = subgroup_matrix_result<f32, N, M>;

// One variable, so that every tile is as well aligned as matrix loads need.
struct Tiles {
  strips: array<vec4f, TEAMS * M * STRIP_QUADS>,
  a: array<vec4h, TILE_ROWS * A_STRIDE>,
  b: array<vec4h, STEP_QUADS * 4u * TILE_QUADS / B_WIDTH * B_STRIDE>,
}

var<workgroup> tiles: Tiles;

// Rows and columns past the end repeat the last, and are never stored. Depth past the end is zeros.
fn fetch_a(batch: u32, first_row: u32, first_k_quad: u32, slot: u32) -> vec4h {
  let k_quad = first_k_quad + slot % STEP_QUADS;
  let a = load_a(batch, min(first_row + slot / STEP_QUADS, row_count() - 1u), min(k_quad, depth_quads() - 1u));
  return select(vec4h(), vec4h(a), depth_quads() % STEP_QUADS == 0u || k_quad < depth_quads());
}

fn fetch_b(batch: u32, first_quad: u32, first_k_quad: u32, slot: u32) -> vec4h {
  if (BY_COLUMN != 0u) {
    let k_quad = first_k_quad + slot % STEP_QUADS;
    let b = load_b(batch, min(first_quad * 4u + slot / STEP_QUADS, column_count() - 1u), min(k_quad, depth_quads() - 1u));
    return select(vec4h(), vec4h(b), depth_quads() % STEP_QUADS == 0u || k_quad < depth_quads());
  }
  let k = first_k_quad * 4u + slot / TILE_QUADS;
  let b = load_b(batch, min(k, depth() - 1u), min(first_quad + slot % TILE_QUADS, column_quads() - 1u));
  return select(vec4h(), vec4h(b), depth() % (STEP_QUADS * 4u) == 0u || k < depth());
}

fn run(group: u32, thread: u32, subgroup: u32) {
  let batch = group / (row_tiles() * column_tiles());
  let first_row = group / column_tiles() % row_tiles() * TILE_ROWS;
  let first_quad = group % column_tiles() * TILE_QUADS;
  // Where subgroups are smaller than the device's largest, the spare ones repeat the work of the first.
  let team = subgroup % TEAMS;

  var sums: array<Sums, DOWN * ACROSS>;
  var next_a: array<vec4h, A_LOADS>;
  var next_b: array<vec4h, B_LOADS>;
  for (var i = 0u; i < A_LOADS; i++) {
    next_a[i] = fetch_a(batch, first_row, 0u, thread + i * THREADS);
  }
  for (var i = 0u; i < B_LOADS; i++) {
    next_b[i] = fetch_b(batch, first_quad, 0u, thread + i * THREADS);
  }

  for (var k_quad = 0u; k_quad < depth_quads(); k_quad += STEP_QUADS) {
    for (var i = 0u; i < A_LOADS; i++) {
      let slot = thread + i * THREADS;
      tiles.a[slot / STEP_QUADS * A_STRIDE + slot % STEP_QUADS] = next_a[i];
    }
    for (var i = 0u; i < B_LOADS; i++) {
      let slot = thread + i * THREADS;
      tiles.b[slot / B_WIDTH * B_STRIDE + slot % B_WIDTH] = next_b[i];
    }
    workgroupBarrier();

    // The next step's loads are in flight while this one multiplies.
    for (var i = 0u; i < A_LOADS; i++) {
      next_a[i] = fetch_a(batch, first_row, k_quad + STEP_QUADS, thread + i * THREADS);
    }
    for (var i = 0u; i < B_LOADS; i++) {
      next_b[i] = fetch_b(batch, first_quad, k_quad + STEP_QUADS, thread + i * THREADS);
    }

    for (var step = 0u; step < STEPS; step++) {
      var b: array<Right, ACROSS>;
      for (var c = 0u; c < ACROSS; c++) {
        let column = (team % TEAMS_ACROSS * ACROSS + c) * N;
        if (BY_COLUMN != 0u) {
          b[c] = subgroupMatrixLoad<Right, col_major>(&tiles.b, column * B_STRIDE + step * K / 4u, B_STRIDE);
        } else {
          b[c] = subgroupMatrixLoad<Right, row_major>(&tiles.b, step * K * B_STRIDE + column / 4u, B_STRIDE);
        }
      }
      for (var r = 0u; r < DOWN; r++) {
        let a = subgroupMatrixLoad<Left, row_major>(&tiles.a, (team / TEAMS_ACROSS * DOWN + r) * M * A_STRIDE + step * K / 4u, A_STRIDE);
        for (var c = 0u; c < ACROSS; c++) {
          sums[r * ACROSS + c] = subgroupMatrixMultiplyAccumulate(a, b[c], sums[r * ACROSS + c]);
        }
      }
    }
    workgroupBarrier();
  }

  // Each round, every subgroup hands over one strip of M rows. The loop stays rolled, for one copy of the epilogue.
  for (var round = 0u; round != DOWN; round++) {
    for (var r = 0u; r < DOWN; r++) {
      for (var c = 0u; c < ACROSS; c++) {
        if (round == r) { subgroupMatrixStore<row_major>(&tiles.strips, team * M * STRIP_QUADS + c * N / 4u, sums[r * ACROSS + c], STRIP_QUADS); }
      }
    }
    workgroupBarrier();
    for (var i = 0u; i != TEAMS * M * STRIP_QUADS / THREADS; i++) {
      let line = (thread + i * THREADS) / TILE_QUADS;
      let x = thread % TILE_QUADS;
      let row = first_row + (line / M * DOWN + round) * M + line % M;
      let place = ((line / M * TEAMS_ACROSS + x / STRIP_QUADS) * M + line % M) * STRIP_QUADS + x % STRIP_QUADS;
      if (row < row_count() && first_quad + x < column_quads()) { store(batch, row, first_quad + x, tiles.strips[place]); }
    }
    workgroupBarrier();
  }
}

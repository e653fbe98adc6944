// Matmul on subgroup matrices (tensor cores) of M x N x K, with f32 sums. TEAMS_DOWN x TEAMS_ACROSS
// subgroups each keep DOWN x ACROSS matrices of the result. The operands pass through workgroup memory, which lets the
// hooks prepare them, and so does the result on its way to the epilogue.
// Hooks: those of matmul_fetch.wgsl, store (see hooks.h). The matrices are those of matrices_tint.wgsl.

const TEAMS = TEAMS_DOWN * TEAMS_ACROSS;
// Padded, so that the rows of a matrix fall in different banks.
const B_STRIDE = select(TILE_RUNS + 1u, LINE_STRIDE, BY_COLUMN != 0u);
const B_START = TILE_ROWS * LINE_STRIDE;
const OCTETS = B_START + select(STEP, TILE_COLUMNS, BY_COLUMN != 0u) * B_STRIDE;
// Each subgroup hands AT_ONCE neighbouring matrices to the epilogue in a round.
const TEAM_QUADS = AT_ONCE * N / 4u;
const ROUND_QUADS = TEAMS_ACROSS * TEAM_QUADS;
const RESULT_STRIDE = ROUND_QUADS + 2u;
const LINES_AT_ONCE = THREADS / ROUND_QUADS;
const LINES_EACH = (TEAMS_DOWN * M + LINES_AT_ONCE - 1u) / LINES_AT_ONCE;
const FIRST_QUAD = 0u;
const QUADS = TEAMS_DOWN * M * RESULT_STRIDE;

fn put_a(slot: u32, octet: Run) { put_octet(place_in_lines(slot), bitcast<vec4u>(octet)); }

fn put_b(slot: u32, octet: Run) { put_octet(B_START + select(slot + slot / TILE_RUNS, place_in_lines(slot), BY_COLUMN != 0u), bitcast<vec4u>(octet)); }

// A row past the end has the last one's sums, and stores them again. Without a branch, several lines' loads can overlap.
fn store_line(corner: Corner, round: u32, wanted: u32, x: u32, quad: u32) {
  let line = wanted % (TEAMS_DOWN * M);
  let row = corner.row + (line / M * DOWN + round * AT_ONCE / ACROSS) * M + line % M;
  store(corner.batch, min(row, row_count() - 1u), quad, quad_at(line * RESULT_STRIDE + x));
}

fn run(group: u32, thread: u32, subgroup: u32) {
  let corner = corner_of(group);
  // Where subgroups are smaller than the device's largest, the spare ones repeat the work of the first.
  let team_row = subgroup % TEAMS / TEAMS_ACROSS;
  let team_column = subgroup % TEAMS_ACROSS;

  var sums: array<Sums, DOWN * ACROSS>;
  // A turn that only loads would save a copy of the hooks, but its branch makes the tensor cores wait for every load.
  var ahead = fetch_ahead(corner, 0u, thread);
  for (var turn = 1u; turn <= step_count(); turn++) {
    fill_tiles(corner, turn - 1u, thread, ahead);
    ahead = fetch_ahead(corner, turn, thread);
    // Left rolled, this compiles three times as fast on NVIDIA, and the loads above stay ahead of it.
    for (var layer = 0u; layer < STEP / K; layer++) {
      var b: array<Right, ACROSS>;
      @unroll for (var c = 0u; c < ACROSS; c++) {
        let column = (team_column * ACROSS + c) * N;
        if (BY_COLUMN != 0u) {
          b[c] = right_by_column_at(B_START + column * B_STRIDE + layer * (K / RUN), B_STRIDE);
        } else {
          b[c] = right_at(B_START + layer * K * B_STRIDE + column / RUN, B_STRIDE);
        }
      }
      @unroll for (var r = 0u; r < DOWN; r++) {
        let a = left_at((team_row * DOWN + r) * M * LINE_STRIDE + layer * (K / RUN), LINE_STRIDE);
        @unroll for (var c = 0u; c < ACROSS; c++) {
          sums[r * ACROSS + c] = multiply_add(a, b[c], sums[r * ACROSS + c]);
        }
      }
    }
    workgroupBarrier();
  }

  // The loops stay mostly rolled, for few copies of the epilogue.
  for (var round = 0u; round < ROUNDS; round++) {
    @unroll for (var i = 0u; i < ROUNDS; i++) {
      if (round == i) {
        @unroll for (var c = 0u; c < AT_ONCE; c++) {
          put_sums(team_row * M * RESULT_STRIDE + team_column * TEAM_QUADS + c * N / 4u, sums[i * AT_ONCE + c], RESULT_STRIDE);
        }
      }
    }
    workgroupBarrier();
    let x = thread % ROUND_QUADS;
    let quad = (corner.column + (x / TEAM_QUADS * ACROSS + round * AT_ONCE % ACROSS) * N) / 4u + x % TEAM_QUADS;
    if (quad < column_quads()) {
      for (var first = 0u; first < LINES_EACH; first += LINES_IN_FLIGHT) {
        @unroll for (var i = 0u; i < LINES_IN_FLIGHT; i++) {
          store_line(corner, round, thread / ROUND_QUADS + (first + i) * LINES_AT_ONCE, x, quad);
        }
      }
    }
    workgroupBarrier();
  }
}

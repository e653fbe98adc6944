// Matmul on subgroup matrices (tensor cores) of M x N x K, with f16 operands and f32 sums. TEAMS_DOWN x TEAMS_ACROSS
// subgroups each keep DOWN x ACROSS matrices of the result. The operands pass through workgroup memory, which lets the
// hooks prepare them, and so does the result on its way to the epilogue.
// Hooks: those of matmul_fetch.wgsl, store (see hooks.h). The matrices are those of matrices_tint.wgsl.

const TEAMS = TEAMS_DOWN * TEAMS_ACROSS;
const TILE_QUADS = TILE_COLUMNS / 4u;
// Padded, so that the rows of a matrix fall in different banks.
const A_STRIDE = STEP_RUNS + 1u;
const B_WIDTH = select(TILE_RUNS, STEP_RUNS, BY_COLUMN != 0u);
const B_STRIDE = B_WIDTH + 1u;
const RESULT_STRIDE = TILE_QUADS + 2u;
const B_START = TILE_ROWS * A_STRIDE;
const OCTETS = B_START + STEP * TILE_RUNS / B_WIDTH * B_STRIDE;
const FIRST_QUAD = 0u;
const QUADS = STRIPS * M * RESULT_STRIDE;
const TURNS = TEAMS_DOWN / STRIPS;

fn put_a(slot: u32, octet: Run) { put_octet(slot + slot / STEP_RUNS, octet); }

fn put_b(slot: u32, octet: Run) { put_octet(B_START + slot + slot / B_WIDTH, octet); }

fn run(group: u32, thread: u32, subgroup: u32) {
  let corner = corner_of(group);
  // Where subgroups are smaller than the device's largest, the spare ones repeat the work of the first.
  let team_row = subgroup % TEAMS / TEAMS_ACROSS;
  let team_column = subgroup % TEAMS_ACROSS * ACROSS * N;

  var sums: array<Sums, DOWN * ACROSS>;
  var ahead = fetch_ahead(corner, 0u, thread);
  for (var step = 0u; step < step_count(); step++) {
    fill_tiles(corner, step, thread, ahead);
    workgroupBarrier();
    // The next step's loads are in flight while this one multiplies.
    ahead = fetch_ahead(corner, step_after(step), thread);
    for (var first = 0u; first * K < STEP; first += LAYERS) {
      @unroll for (var layer = 0u; layer < LAYERS; layer++) {
        var b: array<Right, ACROSS>;
        @unroll for (var c = 0u; c < ACROSS; c++) {
          let column = team_column + c * N;
          if (BY_COLUMN != 0u) {
            b[c] = right_by_column_at(B_START + column * B_STRIDE + (first + layer) * (K / RUN), B_STRIDE);
          } else {
            b[c] = right_at(B_START + (first + layer) * K * B_STRIDE + column / RUN, B_STRIDE);
          }
        }
        @unroll for (var r = 0u; r < DOWN; r++) {
          let a = left_at((team_row * DOWN + r) * M * A_STRIDE + (first + layer) * (K / RUN), A_STRIDE);
          @unroll for (var c = 0u; c < ACROSS; c++) {
            sums[r * ACROSS + c] = multiply_add(a, b[c], sums[r * ACROSS + c]);
          }
        }
      }
    }
    workgroupBarrier();
  }

  // Each round, STRIPS rows of subgroups hand over M rows each. The loop stays rolled, for one copy of the epilogue.
  for (var round = 0u; round < DOWN * TURNS; round++) {
    let first_team = round % TURNS * STRIPS;
    workgroupBarrier();
    @unroll for (var r = 0u; r < DOWN; r++) {
      if ((round / TURNS == r) & ((TURNS == 1u) | (team_row - first_team < STRIPS))) {
        @unroll for (var c = 0u; c < ACROSS; c++) {
          put_sums((team_row - first_team) * M * RESULT_STRIDE + (team_column + c * N) / 4u, sums[r * ACROSS + c], RESULT_STRIDE);
        }
      }
    }
    workgroupBarrier();
    let quad = corner.column / 4u + thread % TILE_QUADS;
    for (var line = thread / TILE_QUADS; line < STRIPS * M; line += THREADS / TILE_QUADS) {
      let row = corner.row + ((first_team + line / M) * DOWN + round / TURNS) * M + line % M;
      if (row < row_count() && quad < column_quads()) { store(corner.batch, row, quad, quad_at(line * RESULT_STRIDE + thread % TILE_QUADS)); }
    }
  }
}

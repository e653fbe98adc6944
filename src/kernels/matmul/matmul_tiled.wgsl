// Matmul for results that fill the GPU with tiles. A workgroup of ACROSS x DOWN invocations keeps one STEP of the depth
// in workgroup memory at a time, and each keeps ROWS_EACH x QUADS_EACH quads of the result in registers. With BY_COLUMN,
// each 4 x 4 block of the right operand's tile is transposed. Hooks: those of matmul_fetch.wgsl, store (see hooks.h).

var<workgroup> a_tile: array<Quad, TILE_ROWS * LINE_STRIDE>;
var<workgroup> b_tile: array<Quad, STEP * TILE_RUNS>;

fn put_a(slot: u32, quad: Run) { a_tile[place_in_lines(slot)] = quad; }

fn put_b(slot: u32, quad: Run) {
  let column = line_of(slot);
  b_tile[select(slot, (slot % STEP_RUNS * 4u + column % 4u) * TILE_RUNS + column / 4u, BY_COLUMN != 0u)] = quad;
}

fn run(group: u32, thread: u32) {
  let corner = corner_of(group);
  let x = grid_x(thread, ACROSS);
  let y = grid_y(thread, ACROSS);

  var sums: array<Quad, ROWS_EACH * QUADS_EACH>;
  var ahead: Ahead;
  for (var turn = 0u; turn <= step_count(); turn++) {
    if (turn > 0u) { fill_tiles(corner, turn - 1u, thread, ahead); }
    ahead = fetch_ahead(corner, turn, thread);
    if (turn == 0u) { continue; }
    for (var first = 0u; first * 4u < STEP; first += LAYERS) {
      @unroll for (var layer = 0u; layer < LAYERS; layer++) {
        var b: array<Block, QUADS_EACH>;
        @unroll for (var q = 0u; q < QUADS_EACH; q++) {
          let at = (first + layer) * 4u * TILE_RUNS + q * ACROSS + x;
          b[q] = rows_of(array<Quad, 4>(b_tile[at], b_tile[at + TILE_RUNS], b_tile[at + 2u * TILE_RUNS], b_tile[at + 3u * TILE_RUNS]));
        }
        @unroll for (var r = 0u; r < ROWS_EACH; r++) {
          let a = a_tile[(r * DOWN + y) * LINE_STRIDE + first + layer];
          @unroll for (var q = 0u; q < QUADS_EACH; q++) {
            sums[r * QUADS_EACH + q] = add_product(sums[r * QUADS_EACH + q], a, b[q]);
          }
        }
      }
    }
    workgroupBarrier();
  }

  // The loop stays rolled, for few copies of the epilogue. Each row's sums move up in turn, so that they stay in registers.
  for (var row = corner.row + y; row < min(corner.row + TILE_ROWS, row_count()); row += DOWN) {
    @unroll for (var q = 0u; q < QUADS_EACH; q++) {
      let quad = corner.column / 4u + q * ACROSS + x;
      if (quad < column_quads()) { store(corner.batch, row, quad, sums[q]); }
    }
    @unroll for (var i = 0u; i < LATER_QUADS; i++) {
      sums[i] = sums[i + QUADS_EACH];
    }
  }
}

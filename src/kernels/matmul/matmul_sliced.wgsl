// Sliced-K matmul, for results too small to fill the GPU: short sequences, late convolutions, single rows. SLICES invocations
// share the depth of each patch of ROWS_EACH x 1 quads, and add up their sums at the end. There is no barrier in the
// loop, so the loads of many steps overlap. Hooks: load_a, load_b, store (see hooks.h). With BY_COLUMN, load_b
// reads the right operand's transpose.

const TILE_ROWS = DOWN * ROWS_EACH;

// Where workgroup memory is costly, the slices take turns to add to fewer LAYERS.
var<workgroup> partial_sums: array<Quad, LAYERS * TILE_ROWS * ACROSS>;

fn run(group: u32, thread: u32) {
  // Workgroups that run together read the same columns of the right operand, which is the larger one.
  let batch = group / (row_tiles() * column_tiles());
  let first_row = group % row_tiles() * TILE_ROWS;
  let first_quad = group / row_tiles() % column_tiles() * ACROSS;
  let x = thread % ACROSS;
  let slice = thread / ACROSS % SLICES;
  let y = thread / (ACROSS * SLICES);
  // Rows and columns past the end repeat the last, and are never stored.
  let quad = min(first_quad + x, column_quads() - 1u);

  var sums: array<Quad, ROWS_EACH>;
  for (var k_quad = slice; k_quad < depth_runs(); k_quad += SLICES) {
    let b = load_block(batch, k_quad, quad);
    @unroll for (var r = 0u; r < ROWS_EACH; r++) {
      let a = load_a(batch, min(first_row + y * ROWS_EACH + r, row_count() - 1u), k_quad);
      sums[r] = add_product(sums[r], a, b);
    }
  }

  if (LAYERS == SLICES || slice < LAYERS) {
    @unroll for (var r = 0u; r < ROWS_EACH; r++) {
      partial_sums[(slice * TILE_ROWS + y * ROWS_EACH + r) * ACROSS + x] = sums[r];
    }
  }
  workgroupBarrier();
  @unroll for (var turn = 0u; turn < LATER_TURNS; turn++) {
    if (slice / LAYERS == turn + 1u) {
      @unroll for (var r = 0u; r < ROWS_EACH; r++) {
        partial_sums[(slice % LAYERS * TILE_ROWS + y * ROWS_EACH + r) * ACROSS + x] += sums[r];
      }
    }
    workgroupBarrier();
  }

  for (var place = thread; place < TILE_ROWS * ACROSS; place += THREADS) {
    var sum = Quad();
    @unroll for (var i = 0u; i < LAYERS; i++) {
      sum += partial_sums[i * TILE_ROWS * ACROSS + place];
    }
    let row = first_row + place / ACROSS;
    if (row < row_count() && first_quad + x < column_quads()) { store(batch, row, first_quad + x, sum); }
  }
}

// How the kernels that keep float tiles in workgroup memory fetch them. A tile is one STEP of the depth, and consists of
// runs of RUN neighbours, which are numbered by slot. Rows and columns past the end repeat the last, and are never
// stored. Depth past the end is zeros; with WHOLE_STEPS there is none.
// Hooks: load_a and load_b (see hooks.h), cut after their reads (kir/split.h), and their second parts finish_a and
// finish_b. With BY_COLUMN, load_b reads the right operand's transpose.
// The kernel defines put_a(slot, run) and put_b(slot, run).

const STEP_RUNS = STEP / RUN;
const TILE_RUNS = TILE_COLUMNS / RUN;
// Of a line along the depth. The padding puts neighbouring lines in different banks.
const LINE_STRIDE = STEP_RUNS + 1u;

// The row of the left tile, or with BY_COLUMN the column of the right one. Eight slots are written at once, and if they
// span two lines, those are four apart, so as not to share a bank.
fn line_of(slot: u32) -> u32 {
  return select(slot / STEP_RUNS, slot / 32u * 8u + slot / 4u % 2u * 4u + slot / 8u % 4u, STEP_RUNS == 4u);
}

fn place_in_lines(slot: u32) -> u32 { return line_of(slot) * LINE_STRIDE + slot % STEP_RUNS; }

// Where a slot lies in the depth, if lines go along that, and if they go across it.
fn run_of(step: u32, slot: u32) -> u32 { return step * STEP_RUNS + slot % STEP_RUNS; }

fn row_of(step: u32, slot: u32) -> u32 { return step * STEP + slot / TILE_RUNS; }

// A position in a split of the depth, as one in the whole.
fn in_whole(corner: Corner, position: u32, count: u32) -> u32 {
  return corner.split * count + select(min(position, count - 1u), position, WHOLE_STEPS != 0u);
}

fn zero_unless(is_inside: bool, loaded: Run) -> Run { return select(Run(), loaded, WHOLE_STEPS != 0u || is_inside); }

// The batch, the row and the run for the hooks.
fn source_of_a(corner: Corner, step: u32, slot: u32) -> vec3u {
  return vec3(corner.whole_batch, min(corner.row + line_of(slot), row_count() - 1u), in_whole(corner, run_of(step, slot), depth_runs()));
}

fn source_of_b(corner: Corner, step: u32, slot: u32) -> vec3u {
  let row = select(in_whole(corner, row_of(step, slot), depth()), min(corner.column + line_of(slot), column_count() - 1u), BY_COLUMN != 0u);
  let along = select(min(corner.column / RUN + slot % TILE_RUNS, (column_count() - 1u) / RUN), in_whole(corner, run_of(step, slot), depth_runs()), BY_COLUMN != 0u);
  return vec3(corner.whole_batch, row, along);
}

fn fetch_a(corner: Corner, step: u32, slot: u32) -> vec4u {
  let at = source_of_a(corner, step, slot);
  return load_a(at.x, at.y, at.z);
}

fn fetch_b(corner: Corner, step: u32, slot: u32) -> vec4u {
  let at = source_of_b(corner, step, slot);
  return load_b(at.x, at.y, at.z);
}

// Most operands are finished without their place, and code that a driver only throws away still slows its compiler.
fn fill_a(corner: Corner, step: u32, slot: u32, words: vec4u) {
  var at = vec3u();
  @unroll for (var i = 0u; i < A_PLACED; i++) {
    at = source_of_a(corner, step, slot);
  }
  put_a(slot, zero_unless(run_of(step, slot) < depth_runs(), finish_a(at.x, at.y, at.z, words)));
}

fn fill_b(corner: Corner, step: u32, slot: u32, words: vec4u) {
  var at = vec3u();
  @unroll for (var i = 0u; i < B_PLACED; i++) {
    at = source_of_b(corner, step, slot);
  }
  let is_inside = select(row_of(step, slot) < depth(), run_of(step, slot) < depth_runs(), BY_COLUMN != 0u);
  put_b(slot, zero_unless(is_inside, finish_b(at.x, at.y, at.z, words)));
}

// The words that an invocation fetches a step ahead. An operand that takes many reads for a run has none, since so many
// copies of its hook would be slow to compile.
struct Ahead { a: array<vec4u, max(A_AHEAD, 1u)>, b: array<vec4u, max(B_AHEAD, 1u)> }

fn fetch_ahead(corner: Corner, turn: u32, thread: u32) -> Ahead {
  var ahead: Ahead;
  @unroll for (var i = 0u; i < A_AHEAD; i++) {
    ahead.a[i] = fetch_a(corner, step_ahead(turn), thread + i * THREADS);
  }
  @unroll for (var i = 0u; i < B_AHEAD; i++) {
    ahead.b[i] = fetch_b(corner, step_ahead(turn), thread + i * THREADS);
  }
  return ahead;
}

// Puts a step's tiles in workgroup memory.
fn fill_tiles(corner: Corner, step: u32, thread: u32, ahead: Ahead) {
  for (var slot = thread; A_AHEAD == 0u && slot < TILE_ROWS * STEP_RUNS; slot += THREADS) { fill_a(corner, step, slot, fetch_a(corner, step, slot)); }
  for (var slot = thread; B_AHEAD == 0u && slot < TILE_COLUMNS * STEP_RUNS; slot += THREADS) { fill_b(corner, step, slot, fetch_b(corner, step, slot)); }
  @unroll for (var i = 0u; i < A_AHEAD; i++) {
    fill_a(corner, step, thread + i * THREADS, ahead.a[i]);
  }
  @unroll for (var i = 0u; i < B_AHEAD; i++) {
    fill_b(corner, step, thread + i * THREADS, ahead.b[i]);
  }
  workgroupBarrier();
}

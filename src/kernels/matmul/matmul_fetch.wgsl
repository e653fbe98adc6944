// How the kernels that keep tiles in workgroup memory fetch them. A tile is one STEP of the depth, and consists of runs
// of RUN neighbours, which are numbered by slot, row after row. Rows and columns past the end repeat the last, and are
// never stored. Depth past the end is zeros; with WHOLE_STEPS there is none.
// Hooks: load_a, load_b (see hooks.h). With BY_COLUMN, load_b reads the right operand's transpose.
// The kernel defines put_a(slot, run) and put_b(slot, run).

const STEP_RUNS = STEP / RUN;
const TILE_RUNS = TILE_COLUMNS / RUN;

// Where the depth is split, each split counts as one more matrix of the batch.
struct Corner { batch: u32, row: u32, column: u32, whole_batch: u32, split: u32 }

fn corner_of(group: u32) -> Corner {
  let batch = group / (row_tiles() * column_tiles());
  return Corner(batch, group / column_tiles() % row_tiles() * TILE_ROWS, group % column_tiles() * TILE_COLUMNS, batch / split_count(), batch % split_count());
}

fn step_count() -> u32 { return (depth() + STEP - 1u) / STEP; }

// The last step has nothing to fetch ahead, and fetches itself again.
fn step_after(step: u32) -> u32 { return min(step + 1u, step_count() - 1u); }

// A position in a split of the depth, as one in the whole.
fn in_whole(corner: Corner, position: u32, count: u32) -> u32 {
  return corner.split * count + select(min(position, count - 1u), position, WHOLE_STEPS != 0u);
}

fn zero_unless(is_inside: bool, loaded: Run) -> Run { return select(Run(), loaded, WHOLE_STEPS != 0u || is_inside); }

fn fetch_a(corner: Corner, step: u32, slot: u32) -> Run {
  let k_run = step * STEP_RUNS + slot % STEP_RUNS;
  let row = min(corner.row + slot / STEP_RUNS, row_count() - 1u);
  return zero_unless(k_run < depth_runs(), load_a(corner.whole_batch, row, in_whole(corner, k_run, depth_runs())));
}

fn fetch_b(corner: Corner, step: u32, slot: u32) -> Run {
  let k_run = step * STEP_RUNS + slot % STEP_RUNS;
  let k = step * STEP + slot / TILE_RUNS;
  let row = select(in_whole(corner, k, depth()), min(corner.column + slot / STEP_RUNS, column_count() - 1u), BY_COLUMN != 0u);
  let along = select(min(corner.column / RUN + slot % TILE_RUNS, (column_count() - 1u) / RUN), in_whole(corner, k_run, depth_runs()), BY_COLUMN != 0u);
  return zero_unless(select(k < depth(), k_run < depth_runs(), BY_COLUMN != 0u), load_b(corner.whole_batch, row, along));
}

// The runs that an invocation fetches a step ahead. An operand that takes many reads for a run has none, since so many
// copies of its hook would be slow to compile.
struct Ahead { a: array<Run, max(A_AHEAD, 1u)>, b: array<Run, max(B_AHEAD, 1u)> }

fn fetch_ahead(corner: Corner, step: u32, thread: u32) -> Ahead {
  var ahead: Ahead;
  @unroll for (var i = 0u; i < A_AHEAD; i++) {
    ahead.a[i] = fetch_a(corner, step, thread + i * THREADS);
  }
  @unroll for (var i = 0u; i < B_AHEAD; i++) {
    ahead.b[i] = fetch_b(corner, step, thread + i * THREADS);
  }
  return ahead;
}

// Puts a step's tiles in workgroup memory.
fn fill_tiles(corner: Corner, step: u32, thread: u32, ahead: Ahead) {
  for (var slot = thread; A_AHEAD == 0u && slot < TILE_ROWS * STEP_RUNS; slot += THREADS) { put_a(slot, fetch_a(corner, step, slot)); }
  for (var slot = thread; B_AHEAD == 0u && slot < TILE_COLUMNS * STEP_RUNS; slot += THREADS) { put_b(slot, fetch_b(corner, step, slot)); }
  @unroll for (var i = 0u; i < A_AHEAD; i++) {
    put_a(thread + i * THREADS, ahead.a[i]);
  }
  @unroll for (var i = 0u; i < B_AHEAD; i++) {
    put_b(thread + i * THREADS, ahead.b[i]);
  }
}

// What the kernels share whose workgroups take a tile of TILE_ROWS x TILE_COLUMNS through the depth, a STEP at a time.

// Where the depth is split, each split counts as one more matrix of the batch.
struct Corner { batch: u32, row: u32, column: u32, whole_batch: u32, split: u32 }

fn corner_of(group: u32) -> Corner {
  let batch = group / (row_tiles() * column_tiles());
  return Corner(batch, group / column_tiles() % row_tiles() * TILE_ROWS, group % column_tiles() * TILE_COLUMNS, batch / split_count(), batch % split_count());
}

fn step_count() -> u32 { return (depth() + STEP - 1u) / STEP; }

// In turn t, a kernel multiplies step t - 1 while the loads of step t are in flight. The last turn fetches its own again.
fn step_ahead(turn: u32) -> u32 { return min(turn, step_count() - 1u); }

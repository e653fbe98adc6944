// Matmul by packed dot products. The depth is in blocks of 32 signed bytes, each with a note, such as its scale. A STEP
// is two blocks. ACROSS x DOWN invocations each keep ROWS_EACH rows of one quad.
// Hooks: load_rows (see matmul_bytes.cpp), store (see hooks.h). The right operand and the notes' meaning come from
// bytes_of_nibbles.wgsl or bytes_of_integers.wgsl.

const A_SLOTS = 5u * TILE_ROWS;
const B_SLOTS = 2u * TILE_COLUMNS;

struct Bytes { even: vec4u, odd: vec4u, note: vec2u }

// Four planes of bytes, two for each block. The left tile has a fifth, of notes.
var<workgroup> a_tile: array<vec4u, A_SLOTS>;
var<workgroup> b_tile: array<vec4u, 4u * (TILE_COLUMNS + 2u)>;
var<workgroup> b_notes: array<vec2u, B_SLOTS>;

fn b_place(plane: u32, column: u32) -> u32 { return plane * (TILE_COLUMNS + 2u) + column % 4u * ACROSS + column / 4u; }

// Where a line's planes for one step start, in what matmul_to_bytes.wgsl has written.
fn first_plane(batch: u32, step: u32) -> u32 { return (batch * split_count() * step_count() + step) * 5u; }

fn dot16(a: vec4u, b: vec4u) -> i32 {
  return dot4I8Packed(a.x, b.x) + dot4I8Packed(a.y, b.y) + dot4I8Packed(a.z, b.z) + dot4I8Packed(a.w, b.w);
}

fn run(group: u32, thread: u32) {
  let corner = corner_of(group);
  let x = grid_x(thread, ACROSS);
  let y = grid_y(thread, ACROSS);
  // Spare invocations repeat a load. Rows and columns past the end repeat the last, and are never stored.
  let b_column = thread % B_SLOTS / 2u;

  var sums: array<Quad, ROWS_EACH>;
  var a_ahead: array<vec4u, A_LOADS>;
  var b_ahead: Fetched;
  for (var turn = 0u; turn <= step_count(); turn++) {
    if (turn > 0u) {
      @unroll for (var i = 0u; i < A_LOADS; i++) {
        if (thread + i * THREADS < A_SLOTS) { a_tile[thread + i * THREADS] = a_ahead[i]; }
      }
      if (thread < B_SLOTS) {
        let block = block_of(b_ahead);
        b_tile[b_place(thread % 2u * 2u, b_column)] = block.even;
        b_tile[b_place(thread % 2u * 2u + 1u, b_column)] = block.odd;
        b_notes[thread % 2u * TILE_COLUMNS + b_column % 4u * ACROSS + b_column / 4u] = block.note;
      }
      workgroupBarrier();
    }
    let step = corner.split * step_count() + step_ahead(turn);
    @unroll for (var i = 0u; i < A_LOADS; i++) {
      let slot = min(thread + i * THREADS, A_SLOTS - 1u);
      let plane = first_plane(corner.whole_batch, step) + slot / TILE_ROWS;
      a_ahead[i] = load_rows(plane * row_count() + min(corner.row + slot % TILE_ROWS, row_count() - 1u));
    }
    b_ahead = fetch_block(corner.whole_batch, min(corner.column + b_column, column_count() - 1u), step, thread % 2u);
    if (turn == 0u) { continue; }
    @unroll for (var half = 0u; half < 2u; half++) {
      var b: array<Bytes, 4>;
      @unroll for (var c = 0u; c < 4u; c++) {
        b[c] = Bytes(b_tile[b_place(2u * half, 4u * x + c)], b_tile[b_place(2u * half + 1u, 4u * x + c)], b_notes[half * TILE_COLUMNS + c * ACROSS + x]);
      }
      @unroll for (var r = 0u; r < ROWS_EACH; r++) {
        let notes = a_tile[4u * TILE_ROWS + r * DOWN + y];
        let a = Bytes(a_tile[2u * half * TILE_ROWS + r * DOWN + y], a_tile[(2u * half + 1u) * TILE_ROWS + r * DOWN + y], vec2(notes[2u * half], notes[2u * half + 1u]));
        @unroll for (var c = 0u; c < 4u; c++) {
          sums[r][c] += product_of(dot16(a.even, b[c].even) + dot16(a.odd, b[c].odd), a.note, b[c].note);
        }
      }
    }
    workgroupBarrier();
  }

  // The loop stays rolled, for one copy of the epilogue. The sums move up in turn, so that they stay in registers.
  let quad = corner.column / 4u + x;
  for (var row = corner.row + y; row < min(corner.row + TILE_ROWS, row_count()); row += DOWN) {
    if (quad < column_quads()) { store(corner.batch, row, quad, sums[0]); }
    @unroll for (var i = 0u; i < LATER_QUADS; i++) {
      sums[i] = sums[i + 1u];
    }
  }
}

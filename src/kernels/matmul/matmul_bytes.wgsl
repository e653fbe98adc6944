// Matmul by packed dot products, of 4-bit weights and the rows that matmul_to_bytes.wgsl has quantised. A STEP is two
// blocks of 32. Each block is summed exactly, and scaled into f32 sums. ACROSS x DOWN invocations each keep ROWS_EACH
// rows of one quad.
// Hooks: load_bytes, load_codes, load_scale_and_zero (see matmul_bytes.cpp), store (see hooks.h).

const A_SLOTS = 5u * TILE_ROWS;
const B_SLOTS = 2u * TILE_COLUMNS;

// Four planes of codes, two for each block. The left tile has a fifth, of scales.
var<workgroup> a_tile: array<vec4u, A_SLOTS>;
var<workgroup> b_tile: array<vec4u, 4u * (TILE_COLUMNS + 2u)>;
var<workgroup> b_scales: array<f32, B_SLOTS>;

fn b_place(plane: u32, column: u32) -> u32 { return plane * (TILE_COLUMNS + 2u) + column % 4u * ACROSS + column / 4u; }

// The low half of each byte less the zero point, as signed bytes. No byte borrows from its neighbour.
fn centered(codes: vec4u, zero: f32) -> vec4u {
  return ((codes & vec4(0x0f0f0f0fu)) + (128u - u32(zero)) * 0x01010101u) ^ vec4(0x80808080u);
}

fn dot16(a: vec4u, b: vec4u) -> i32 {
  return dot4I8Packed(a.x, b.x) + dot4I8Packed(a.y, b.y) + dot4I8Packed(a.z, b.z) + dot4I8Packed(a.w, b.w);
}

fn run(group: u32, thread: u32) {
  let corner = corner_of(group);
  let x = grid_x(thread, ACROSS);
  let y = grid_y(thread, ACROSS);
  // Spare invocations repeat a load. Rows and columns past the end repeat the last, and are never stored.
  let b_column = thread % B_SLOTS / 2u;
  let column = min(corner.column + b_column, column_count() - 1u);

  var sums: array<vec4f, ROWS_EACH>;
  var a_ahead: array<vec4u, A_LOADS>;
  var codes = vec4u();
  var scale_and_zero = vec2f();
  for (var turn = 0u; turn <= step_count(); turn++) {
    if (turn > 0u) {
      @unroll for (var i = 0u; i < A_LOADS; i++) {
        if (thread + i * THREADS < A_SLOTS) { a_tile[thread + i * THREADS] = a_ahead[i]; }
      }
      if (thread < B_SLOTS) {
        b_tile[b_place(thread % 2u * 2u, b_column)] = centered(codes, scale_and_zero.y);
        b_tile[b_place(thread % 2u * 2u + 1u, b_column)] = centered(codes >> vec4(4u), scale_and_zero.y);
        b_scales[thread % 2u * TILE_COLUMNS + b_column] = scale_and_zero.x;
      }
      workgroupBarrier();
    }
    let step = corner.split * step_count() + step_ahead(turn);
    @unroll for (var i = 0u; i < A_LOADS; i++) {
      let slot = min(thread + i * THREADS, A_SLOTS - 1u);
      let plane = (corner.whole_batch * split_count() * step_count() + step) * 5u + slot / TILE_ROWS;
      a_ahead[i] = load_bytes(plane * row_count() + min(corner.row + slot % TILE_ROWS, row_count() - 1u));
    }
    codes = load_codes(corner.whole_batch, column, 2u * step + thread % 2u);
    scale_and_zero = load_scale_and_zero(corner.whole_batch, column, 2u * step + thread % 2u);
    if (turn > 0u) {
      @unroll for (var block = 0u; block < 2u; block++) {
        var b: array<vec4u, 8>;
        var scales = vec4f();
        @unroll for (var c = 0u; c < 4u; c++) {
          b[c] = b_tile[b_place(2u * block, 4u * x + c)];
          b[c + 4u] = b_tile[b_place(2u * block + 1u, 4u * x + c)];
          scales[c] = b_scales[block * TILE_COLUMNS + 4u * x + c];
        }
        @unroll for (var r = 0u; r < ROWS_EACH; r++) {
          let even = a_tile[2u * block * TILE_ROWS + r * DOWN + y];
          let odd = a_tile[(2u * block + 1u) * TILE_ROWS + r * DOWN + y];
          var dots = vec4i();
          @unroll for (var c = 0u; c < 4u; c++) {
            dots[c] = dot16(even, b[c]) + dot16(odd, b[c + 4u]);
          }
          sums[r] += vec4f(dots) * (scales * bitcast<f32>(a_tile[4u * TILE_ROWS + r * DOWN + y][block]));
        }
      }
      workgroupBarrier();
    }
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

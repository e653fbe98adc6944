// Matmul of f16 operands, without tensor cores. The terms of one STEP are added up in f16, two at a time, and then moved
// into f32 sums. ACROSS x DOWN invocations each keep ROWS_EACH rows of eight columns.
//
// If the sums show that f16 has overflowed, or has lost digits to underflow, the workgroup starts again in f32.
// Hooks: those of matmul_fetch.wgsl, store (see hooks.h).

var<workgroup> a_tile: array<vec4u, TILE_ROWS * LINE_STRIDE>;
var<workgroup> b_tile: array<vec4u, TILE_COLUMNS * (STEP_RUNS + BY_COLUMN)>;
// Whether some sums are out of range, whether some are in it, and whether each operand has anything but zeros.
var<workgroup> findings: array<u32, 4>;
var<private> operand_bits: vec2u;

fn put_a(slot: u32, octet: Run) {
  a_tile[place_in_lines(slot)] = octet;
  operand_bits.x |= octet.x | octet.y | octet.z | octet.w;
}

fn put_b(slot: u32, octet: Run) {
  let column = line_of(slot);
  b_tile[select(slot, (column % 8u * ACROSS + column / 8u) * LINE_STRIDE + slot % STEP_RUNS, BY_COLUMN != 0u)] = octet;
  operand_bits.y |= octet.x | octet.y | octet.z | octet.w;
}

// Line j of an 8 x 8 block of the right tile: a row, or with BY_COLUMN a column.
fn b_place(x: u32, k_run: u32, j: u32) -> u32 {
  return select((k_run * 8u + j) * ACROSS + x, (j * ACROSS + x) * LINE_STRIDE + k_run, BY_COLUMN != 0u);
}

fn block_at(x: u32, k_run: u32) -> array<vec4u, 8> {
  var block: array<vec4u, 8>;
  @unroll for (var j = 0u; j < 8u; j++) {
    block[j] = b_tile[b_place(x, k_run, j)];
  }
  return block;
}

// Adds eight terms to each of eight results. Each result has two sums, since short sums err less: of the even terms,
// and of the odd ones. They lie in neighbouring vectors, or with BY_COLUMN in neighbouring lanes.
fn multiply_add(a: vec4u, b: array<vec4u, 8>, given: mat4x4h) -> mat4x4h {
  var sums = given;
  @unroll for (var i = 0u; i < 4u; i++) {
    let pair = bitcast<Pair>(a[i]);
    if (BY_COLUMN != 0u) {
      @unroll for (var j = 0u; j < 4u; j++) {
        sums[j] = fma(pair.xyxy, bitcast<vec4h>(vec2(b[2u * j][i], b[2u * j + 1u][i])), sums[j]);
      }
    } else {
      @unroll for (var j = 0u; j < 2u; j++) {
        sums[j] = fma(vec4(pair[j]), bitcast<vec4h>(b[2u * i + j].xy), sums[j]);
        sums[j + 2u] = fma(vec4(pair[j]), bitcast<vec4h>(b[2u * i + j].zw), sums[j + 2u]);
      }
    }
  }
  return sums;
}

fn total_of(first: vec4h, second: vec4h) -> vec4f {
  if (BY_COLUMN != 0u) { return vec4f(vec4(first.xz, second.xz)) + vec4f(vec4(first.yw, second.yw)); }
  return vec4f(first + second);
}

fn widened(octet: vec4u, lane: u32) -> f32 { return unpack2x16float(octet[lane / 2u])[lane % 2u]; }

fn b_quad(x: u32, k: u32, first: u32) -> vec4f {
  var quad = vec4f();
  @unroll for (var i = 0u; i < 4u; i++) {
    quad[i] = widened(b_tile[b_place(x, k / 8u, select(k % 8u, first + i, BY_COLUMN != 0u))], select(first + i, k % 8u, BY_COLUMN != 0u));
  }
  return quad;
}

// Each rounding below 2^-14 costs up to 2^-25, which sums above this can bear. An overflow leaves infinity or NaN.
fn judge(low: vec4f, high: vec4f) {
  let bits = max(bitcast<vec4u>(low) & vec4(0x7fffffffu), bitcast<vec4u>(high) & vec4(0x7fffffffu));
  let largest = max(max(bits.x, bits.y), max(bits.z, bits.w));
  let least_sound = bitcast<u32>(0x1p-15f * sqrt(f32(depth())));
  if (largest != 0u) { findings[u32((largest >= least_sound) & (largest < 0x7f800000u))] = 1u; }
}

fn run(group: u32, thread: u32) {
  let corner = corner_of(group);
  let x = grid_x(thread, ACROSS);
  let y = grid_y(thread, ACROSS);
  if (thread == 0u) { findings = array(0u, 0u, 0u, 0u); }

  var sums: array<vec4f, QUADS>;
  var ahead: Ahead;
  for (var is_wide = false; ; is_wide = true) {
    for (var turn = 0u; turn <= step_count(); turn++) {
      if (turn > 0u) { fill_tiles(corner, turn - 1u, thread, ahead); }
      ahead = fetch_ahead(corner, turn, thread);
      if ((turn > 0u) & !is_wide) {
        var partial = array<mat4x4h, ROWS_EACH>();
        @unroll for (var k_run = 0u; k_run < LAYERS; k_run++) {
          let b = block_at(x, k_run);
          @unroll for (var r = 0u; r < ROWS_EACH; r++) {
            partial[r] = multiply_add(a_tile[(r * DOWN + y) * LINE_STRIDE + k_run], b, partial[r]);
          }
        }
        @unroll for (var r = 0u; r < ROWS_EACH; r++) {
          sums[2u * r] += total_of(partial[r][0], partial[r][1]);
          sums[2u * r + 1u] += total_of(partial[r][2], partial[r][3]);
        }
      } else {
        for (var k = 0u; k < select(0u, STEP, turn > 0u); k++) {
          let low = b_quad(x, k, 0u);
          let high = b_quad(x, k, 4u);
          @unroll for (var r = 0u; r < ROWS_EACH; r++) {
            let a = widened(a_tile[(r * DOWN + y) * LINE_STRIDE + k / 8u], k % 8u);
            sums[2u * r] += a * low;
            sums[2u * r + 1u] += a * high;
          }
        }
      }
      workgroupBarrier();
    }
    if (is_wide) { break; }

    @unroll for (var r = 0u; r < ROWS_EACH; r++) {
      judge(sums[2u * r], sums[2u * r + 1u]);
    }
    if ((operand_bits.x & 0x7fff7fffu) != 0u) { findings[2] = 1u; }
    if ((operand_bits.y & 0x7fff7fffu) != 0u) { findings[3] = 1u; }
    let found = workgroupUniformLoad(&findings);
    // Sums that are all zero, of operands that are not, may have vanished whole.
    if ((found[0] == 0u) & ((found[1] != 0u) | (found[2] == 0u) | (found[3] == 0u))) { break; }
    sums = array<vec4f, QUADS>();
  }

  // The loop stays rolled, for one copy of the epilogue. The sums move up in turn, so that they stay in registers.
  for (var q = 0u; q < QUADS; q++) {
    let row = corner.row + q / 2u * DOWN + y;
    let quad = corner.column / 4u + 2u * x + q % 2u;
    if (row < row_count() && quad < column_quads()) { store(corner.batch, row, quad, sums[0]); }
    @unroll for (var i = 0u; i < LATER_QUADS; i++) {
      sums[i] = sums[i + 1u];
    }
  }
}

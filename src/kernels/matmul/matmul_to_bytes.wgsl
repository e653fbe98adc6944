// Quantises the left operand of matmul_bytes.wgsl. Each block of 32 becomes a scale and two quads of signed bytes: its
// even elements and its odd ones, as the halves of a weight's bytes are. A workgroup takes 64 columns of ROWS rows.
// Hooks: load_a (see hooks.h), store_bytes (see matmul_bytes.cpp).

// Sixteen invocations share a row. For each, the bits of its largest magnitude, and its four codes.
var<workgroup> largest: array<u32, 16u * ROWS>;
var<workgroup> codes: array<u32, 16u * ROWS>;

// NaN and infinity have the highest bits, so they reach the scale, and through it the results.
fn largest_of(first: u32) -> f32 {
  var bits = 0u;
  @unroll for (var i = 0u; i < 8u; i++) {
    bits = max(bits, largest[first + i]);
  }
  return bitcast<f32>(bits);
}

fn run(group: u32, thread: u32) {
  let step = group % step_count();
  let first_row = group / step_count() % row_tiles() * ROWS;
  let batch = group / step_count() / row_tiles();
  let values = load_a(batch, min(first_row + thread / 16u, row_count() - 1u), step * 16u + thread % 16u);
  let bits = bitcast<vec4u>(values) & vec4(0x7fffffffu);
  largest[thread] = max(max(bits.x, bits.y), max(bits.z, bits.w));
  workgroupBarrier();
  codes[thread] = pack4x8snorm(values.xzyw / max(largest_of(thread / 8u * 8u), 0x1p-120f));
  workgroupBarrier();

  let plane = thread / ROWS;
  let row = first_row + thread % ROWS;
  let first = thread % ROWS * 16u;
  if (plane > 4u || row >= row_count()) { return; }
  var quad = vec4u();
  if (plane == 4u) {
    quad = bitcast<vec4u>(vec4(largest_of(first), largest_of(first + 8u), 0.0, 0.0) / 127.0);
  } else {
    @unroll for (var i = 0u; i < 4u; i++) {
      let at = first + plane / 2u * 8u + 2u * i;
      quad[i] = ((codes[at] >> (plane % 2u * 16u)) & 0xffffu) | ((codes[at + 1u] >> (plane % 2u * 16u)) << 16u);
    }
  }
  store_bytes(((batch * step_count() + step) * 5u + plane) * row_count() + row, quad);
}

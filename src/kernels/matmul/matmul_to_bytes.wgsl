// Prepares an operand of matmul_bytes.wgsl. Each block of 32 becomes a note and two quads of signed bytes: its even
// elements and its odd ones, as the halves of a 4-bit weight's bytes are. Floats are scaled and rounded. With EXACT,
// integers that lie within 255 of each other are offset. A workgroup takes 64 elements of LINES rows or columns.
// Hooks: load_line (see hooks.h), store_bytes (see matmul_bytes.cpp).

// Sixteen invocations share a line. For each, its greatest key, and its four bytes.
var<workgroup> keys: array<i32, 16u * LINES>;
var<workgroup> words: array<u32, 16u * LINES>;

// The greatest integer, or the bits of the largest magnitude. NaN and infinity have the highest, and so reach the scale.
fn greatest_key(first: u32) -> i32 {
  var key = keys[first];
  @unroll for (var i = 0u; i < 8u; i++) {
    key = max(key, keys[first + i]);
  }
  return key;
}

fn note_of(first: u32) -> vec2u {
  if (EXACT == 0u) { return vec2(bitcast<u32>(bitcast<f32>(greatest_key(first)) / 127.0), 0u); }
  var sum = 0;
  @unroll for (var i = 0u; i < 8u; i++) {
    sum += dot4I8Packed(words[first + i], 0x01010101u);
  }
  return bitcast<vec2u>(vec2(greatest_key(first) - 127, sum));
}

fn run(group: u32, thread: u32) {
  let step = group % step_count();
  let first_line = group / step_count() % line_tiles() * LINES;
  let batch = group / step_count() / line_tiles();
  let values = load_line(batch, min(first_line + thread / 16u, line_count() - 1u), step * 16u + thread % 16u).xzyw;
  let own = bitcast<vec4i>(values) & vec4(select(0x7fffffff, -1, EXACT != 0u));
  keys[thread] = max(max(own.x, own.y), max(own.z, own.w));
  workgroupBarrier();
  let key = greatest_key(thread / 8u * 8u);
  words[thread] = select(pack4x8snorm(vec4f(values) / max(bitcast<f32>(key), 0x1p-120f)), pack4xI8(own - key + 127), EXACT != 0u);
  workgroupBarrier();

  let plane = thread / LINES;
  let line = first_line + thread % LINES;
  let first = thread % LINES * 16u;
  if (plane > 4u || line >= line_count()) { return; }
  var quad = vec4u();
  if (plane == 4u) {
    quad = vec4(note_of(first), note_of(first + 8u));
  } else {
    @unroll for (var i = 0u; i < 4u; i++) {
      let at = first + plane / 2u * 8u + 2u * i;
      quad[i] = ((words[at] >> (plane % 2u * 16u)) & 0xffffu) | ((words[at + 1u] >> (plane % 2u * 16u)) << 16u);
    }
  }
  store_bytes(((batch * step_count() + step) * 5u + plane) * line_count() + line, quad);
}

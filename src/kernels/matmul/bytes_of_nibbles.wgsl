// For matmul_bytes.wgsl: 4-bit weights, straight from memory. A block's note is its scale.
// Hooks: load_codes, load_scale_and_zero (see matmul_bytes.cpp).

struct Fetched { codes: vec4u, scale_and_zero: vec2f }

fn fetch_block(batch: u32, column: u32, step: u32, half: u32) -> Fetched {
  return Fetched(load_codes(batch, column, 2u * step + half), load_scale_and_zero(batch, column, 2u * step + half));
}

// The low half of each byte less the zero point, as signed bytes. No byte borrows from its neighbour.
fn centered(codes: vec4u, zero: f32) -> vec4u {
  return ((codes & vec4(0x0f0f0f0fu)) + (128u - u32(zero)) * 0x01010101u) ^ vec4(0x80808080u);
}

fn block_of(x: Fetched) -> Bytes {
  return Bytes(centered(x.codes, x.scale_and_zero.y), centered(x.codes >> vec4(4u), x.scale_and_zero.y), bitcast<vec2u>(x.scale_and_zero));
}

fn product_of(dots: i32, a: vec2u, b: vec2u) -> f32 { return f32(dots) * (bitcast<f32>(a.x) * bitcast<f32>(b.x)); }

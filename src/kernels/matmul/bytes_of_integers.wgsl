// For matmul_bytes.wgsl: integers, which matmul_to_bytes.wgsl has prepared like the rows. A block's note is the offset
// of its values from its bytes, and the sum of the bytes. Hook: load_columns (see matmul_bytes.cpp).

struct Fetched { bytes: Bytes }

fn fetch_block(batch: u32, column: u32, step: u32, half: u32) -> Fetched {
  let first = first_plane(batch, step) * column_count() + column;
  let notes = load_columns(first + 4u * column_count());
  let even = first + 2u * half * column_count();
  return Fetched(Bytes(load_columns(even), load_columns(even + column_count()), select(notes.xy, notes.zw, half != 0u)));
}

fn block_of(fetched: Fetched) -> Bytes { return fetched.bytes; }

fn product_of(dots: i32, a: vec2u, b: vec2u) -> Sum { return Sum(dots + i32(a.x * (b.y + 32u * b.x) + b.x * a.y)); }

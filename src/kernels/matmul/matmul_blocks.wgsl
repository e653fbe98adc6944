// A 4 x 4 block of a matmul's right operand, for the kernels that multiply in registers.

// Safari miscompiles an array that is constructed through an alias, so constructors and results spell the type out.
alias Block = array<Quad, 4>;

// With BY_COLUMN, a block is loaded as its columns.
fn rows_of(b: Block) -> array<Quad, 4> {
  if (BY_COLUMN == 0u) { return b; }
  return array<Quad, 4>(Quad(b[0].x, b[1].x, b[2].x, b[3].x), Quad(b[0].y, b[1].y, b[2].y, b[3].y),
                        Quad(b[0].z, b[1].z, b[2].z, b[3].z), Quad(b[0].w, b[1].w, b[2].w, b[3].w));
}

fn add_product(sum: Quad, a: Quad, b: Block) -> Quad { return sum + a.x * b[0] + a.y * b[1] + a.z * b[2] + a.w * b[3]; }

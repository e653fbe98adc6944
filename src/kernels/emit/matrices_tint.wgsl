// Subgroup matrices, and the workgroup memory that they move through, as Tint spells them. That memory holds OCTETS
// runs of eight f16 operands (or four f32 ones), and QUADS runs of four f32 sums. Places and strides count those runs.
//
// Here both share one array, in which the quads start at FIRST_QUAD. Until the quads are used, octets may fill it all.

const OCTET_ROOM = max(OCTETS, FIRST_QUAD + QUADS);

alias Left = subgroup_matrix_left<Operand, K, M>;
alias Right = subgroup_matrix_right<Operand, N, K>;
alias Sums = subgroup_matrix_result<f32, N, M>;

var<workgroup> tiles: array<vec4u, OCTET_ROOM>;

fn put_octet(at: u32, octet: vec4u) { tiles[at] = octet; }

fn put_quad(at: u32, quad: vec4f) { tiles[FIRST_QUAD + at] = bitcast<vec4u>(quad); }

fn quad_at(at: u32) -> vec4f { return bitcast<vec4f>(tiles[FIRST_QUAD + at]); }

fn left_at(at: u32, stride: u32) -> Left { return subgroupMatrixLoad<Left, row_major>(&tiles, at, stride); }

fn right_at(at: u32, stride: u32) -> Right { return subgroupMatrixLoad<Right, row_major>(&tiles, at, stride); }

fn right_by_column_at(at: u32, stride: u32) -> Right { return subgroupMatrixLoad<Right, col_major>(&tiles, at, stride); }

fn sums_at(at: u32, stride: u32) -> Sums { return subgroupMatrixLoad<Sums, row_major>(&tiles, FIRST_QUAD + at, stride); }

fn put_sums(at: u32, sums: Sums, stride: u32) { subgroupMatrixStore<row_major>(&tiles, FIRST_QUAD + at, sums, stride); }

fn multiply_add(a: Left, b: Right, sums: Sums) -> Sums { return subgroupMatrixMultiplyAccumulate(a, b, sums); }

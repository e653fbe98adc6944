// The functions of matrices_tint.wgsl, as naga spells them. A matrix takes its type from the array that it is loaded
// from, so octets and quads cannot share one.

const OCTET_ROOM = OCTETS;

var<workgroup> tile_halves: array<vec4h, 2u * OCTETS>;
var<workgroup> tile_quads: array<vec4f, QUADS>;

fn put_octet(at: u32, octet: vec4u) {
  tile_halves[2u * at] = bitcast<vec4h>(octet.xy);
  tile_halves[2u * at + 1u] = bitcast<vec4h>(octet.zw);
}

fn put_quad(at: u32, quad: vec4f) { tile_quads[at] = quad; }

fn quad_at(at: u32) -> vec4f { return tile_quads[at]; }

fn left_at(at: u32, stride: u32) -> Left { return coopLoadT<Left>(&tile_halves[2u * at], 2u * stride); }

fn right_at(at: u32, stride: u32) -> Right { return coopLoadT<Right>(&tile_halves[2u * at], 2u * stride); }

fn right_by_column_at(at: u32, stride: u32) -> Right { return coopLoad<Right>(&tile_halves[2u * at], 2u * stride); }

fn sums_at(at: u32, stride: u32) -> Sums { return coopLoadT<Sums>(&tile_quads[at], stride); }

fn put_sums(at: u32, sums: Sums, stride: u32) { coopStoreT(sums, &tile_quads[at], stride); }

fn multiply_add(a: Left, b: Right, sums: Sums) -> Sums { return coopMultiplyAdd(a, b, sums); }

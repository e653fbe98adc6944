// IEEE 754 double precision in integer arithmetic, correctly rounded, subnormals included. A float64 is a vec2u of its

fn f64_nan() -> vec2u { return vec2u(0u, 0x7ff80000u); }

fn f64_infinity(sign: u32) -> vec2u { return vec2u(0u, 0x7ff00000u | sign); }

fn f64_power_of_two(exponent: i32) -> vec2u { return vec2u(0u, u32(exponent + 1023) << 20u); }

fn f64_sign(a: vec2u) -> u32 { return a.y & 0x80000000u; }

fn f64_flip(a: vec2u, sign: u32) -> vec2u { return vec2u(a.x, a.y ^ sign); }

fn f64_neg(a: vec2u) -> vec2u { return f64_flip(a, 0x80000000u); }

fn f64_abs(a: vec2u) -> vec2u { return vec2u(a.x, a.y & 0x7fffffffu); }

fn f64_is_zero(a: vec2u) -> bool { return (a.x | (a.y << 1u)) == 0u; }

fn f64_is_finite(a: vec2u) -> bool { return (a.y & 0x7ff00000u) != 0x7ff00000u; }

fn f64_is_nan(a: vec2u) -> bool { return less_u64(f64_infinity(0u), f64_abs(a)); }

// An integer that sorts as the number does, and is 0 for both zeros.
fn f64_rank(a: vec2u) -> vec2u { return select(a, neg64(f64_abs(a)), f64_sign(a) != 0u); }

fn f64_less(a: vec2u, b: vec2u) -> bool { return less_i64(f64_rank(a), f64_rank(b)) & !f64_is_nan(a) & !f64_is_nan(b); }

fn f64_equal(a: vec2u, b: vec2u) -> bool { return all(f64_rank(a) == f64_rank(b)) & !f64_is_nan(a); }

fn f64_less_equal(a: vec2u, b: vec2u) -> bool { return f64_less(a, b) | f64_equal(a, b); }

fn f64_min(a: vec2u, b: vec2u) -> vec2u { return select(a, b, f64_is_nan(b) | f64_less(b, a)); }

fn f64_max(a: vec2u, b: vec2u) -> vec2u { return select(a, b, f64_is_nan(b) | f64_less(a, b)); }

fn leading_zeros64(a: vec2u) -> u32 { return select(countLeadingZeros(a.y), 32u + countLeadingZeros(a.x), a.y == 0u); }

fn doubled64(a: vec2u) -> vec2u { return vec2u(a.x << 1u, (a.y << 1u) | (a.x >> 31u)); }

// Whatever is shifted out leaves its mark in the lowest bit.
fn shift_right_sticky(a: vec2u, count: u32) -> vec2u {
  let lost = shift_left64(a, vec2u(64u - min(count, 64u), 0u));
  return shift_right_u64(a, vec2u(count, 0u)) | vec2u(u32(any(lost != vec2u())), 0u);
}

// A finite number's magnitude is xy * 2^i32(z), where xy has bit 62 as its highest, unless it is zero.
fn f64_unpack(a: vec2u) -> vec3u {
  let field = (a.y >> 20u) & 0x7ffu;
  let significand = vec2u(a.x, (a.y & 0xfffffu) | (min(field, 1u) << 20u));
  let shift = leading_zeros64(significand) - 1u;
  return vec3u(shift_left64(significand, vec2u(shift, 0u)), max(field, 1u) - 1075u - shift);
}

// The number nearest to significand * 2^exponent. If the significand has a sticky bit, it needs 55 bits or more.
fn f64_pack(sign: u32, significand: vec2u, exponent: i32) -> vec2u {
  let zeros = leading_zeros64(significand);
  let field = exponent - i32(zeros) + 1086;
  let top = shift_right_sticky(shift_left64(significand, vec2u(zeros, 0u)), u32(max(1 - field, 0)));
  let kept = vec2u((top.x >> 11u) | (top.y << 21u), top.y >> 11u);
  let rounds_up = (top.x & 0x7ffu) + (kept.x & 1u) > 0x400u;
  // The leading bit adds one to the exponent, and so does a carry out of the rounding.
  let magnitude = add64(kept, vec2u(u32(rounds_up), u32(max(field - 1, 0)) << 20u));
  return f64_flip(select(select(magnitude, f64_infinity(0u), field > 2046), vec2u(), zeros == 64u), sign);
}

fn f64_add(a: vec2u, b: vec2u) -> vec2u {
  let swaps = less_u64(f64_abs(a), f64_abs(b));
  let larger = select(a, b, swaps);
  let subtracts = f64_sign(a ^ b) != 0u;
  let x = f64_unpack(larger);
  let y = f64_unpack(select(b, a, swaps));
  let aligned = shift_right_sticky(y.xy, x.z - y.z);
  let sum = add64(x.xy, select(aligned, neg64(aligned), subtracts));
  let finite = f64_pack(f64_sign(select(larger, a & b, all(sum == vec2u()))), sum, i32(x.z));
  let special = select(larger, f64_nan(), subtracts & !f64_is_finite(a) & !f64_is_finite(b));
  return select(special, finite, f64_is_finite(larger));
}

fn f64_sub(a: vec2u, b: vec2u) -> vec2u { return f64_add(a, f64_neg(b)); }

// a * b + c + d, which always fits.
fn multiply_add_words(a: u32, b: u32, c: u32, d: u32) -> vec2u {
  return add64(mul64(vec2u(a, 0u), vec2u(b, 0u)), add64(vec2u(c, 0u), vec2u(d, 0u)));
}

fn f64_mul(a: vec2u, b: vec2u) -> vec2u {
  let x = f64_unpack(a);
  let y = f64_unpack(b);
  let low = multiply_add_words(x.x, y.x, 0u, 0u);
  let first = multiply_add_words(x.y, y.x, low.y, 0u);
  let second = multiply_add_words(x.x, y.y, first.x, 0u);
  let high = multiply_add_words(x.y, y.y, first.y, second.y) | vec2u(min(low.x | second.x, 1u), 0u);
  let is_undefined = f64_is_nan(a) | f64_is_nan(b) | f64_is_zero(a) | f64_is_zero(b);
  let special = select(f64_infinity(f64_sign(a ^ b)), f64_nan(), is_undefined);
  return select(special, f64_pack(f64_sign(a ^ b), high, i32(x.z + y.z) + 64), f64_is_finite(a) & f64_is_finite(b));
}

// Long division, a bit at a time.
fn f64_div(a: vec2u, b: vec2u) -> vec2u {
  let sign = f64_sign(a ^ b);
  let is_undefined = (f64_is_zero(a) & f64_is_zero(b)) | (!f64_is_finite(a) & !f64_is_finite(b));
  if (is_undefined | f64_is_nan(a) | f64_is_nan(b)) { return f64_nan(); }
  if (f64_is_zero(b) | !f64_is_finite(a)) { return f64_infinity(sign); }
  if (!f64_is_finite(b)) { return vec2u(0u, sign); }
  let x = f64_unpack(a);
  let y = f64_unpack(b);
  var rest = x.xy;
  var quotient = vec2u();
  while (quotient.y < 0x1000000u && any(x.xy != vec2u())) {
    let fits = !less_u64(rest, y.xy);
    quotient = doubled64(quotient) | vec2u(u32(fits), 0u);
    rest = doubled64(select(rest, add64(rest, neg64(y.xy)), fits));
  }
  let sticky = vec2u(u32(any(rest != vec2u())), 0u);
  return f64_pack(sign, quotient | sticky, i32(x.z - y.z) - 56 - i32(less_u64(x.xy, y.xy)));
}

// Has the sign of a.
fn f64_rem(a: vec2u, b: vec2u) -> vec2u {
  if (!f64_is_finite(a) | f64_is_nan(b) | f64_is_zero(b)) { return f64_nan(); }
  if (less_u64(f64_abs(a), f64_abs(b))) { return a; }
  let x = f64_unpack(a);
  let y = f64_unpack(b);
  var rest = x.xy;
  for (var bits = i32(x.z - y.z); bits >= 0; bits--) {
    rest = doubled64(select(add64(rest, neg64(y.xy)), rest, less_u64(rest, y.xy)));
  }
  return f64_pack(f64_sign(a), rest, i32(y.z) - 1);
}

// A bit of the root for each two of the square.
fn f64_sqrt(a: vec2u) -> vec2u {
  if (f64_is_zero(a) | all(a == f64_infinity(0u))) { return a; }
  if (f64_sign(a) != 0u || f64_is_nan(a)) { return f64_nan(); }
  let x = f64_unpack(a);
  var square = select(x.xy, doubled64(x.xy), (x.z & 1u) != 0u);
  var root = vec2u();
  var rest = vec2u();
  while (root.y < 0x1000000u) {
    rest = doubled64(doubled64(rest)) | vec2u(square.y >> 30u, 0u);
    square = doubled64(doubled64(square));
    let trial = doubled64(doubled64(root)) | vec2u(1u, 0u);
    let fits = !less_u64(rest, trial);
    rest = select(rest, add64(rest, neg64(trial)), fits);
    root = doubled64(root) | vec2u(u32(fits), 0u);
  }
  return f64_pack(0u, root | vec2u(u32(any(rest != vec2u())), 0u), (i32(x.z) >> 1u) - 25);
}

// Beside 2^52, the steps between floats are whole.
fn f64_round(a: vec2u) -> vec2u {
  let large = f64_power_of_two(52);
  return select(a, f64_flip(f64_sub(f64_add(f64_abs(a), large), large), f64_sign(a)), less_u64(f64_abs(a), large));
}

fn f64_floor(a: vec2u) -> vec2u {
  let nearest = f64_round(a);
  return select(nearest, f64_sub(nearest, f64_power_of_two(0)), f64_less(a, nearest));
}

fn f64_ceil(a: vec2u) -> vec2u { return f64_neg(f64_floor(f64_neg(a))); }

fn u64_to_f64(a: vec2u) -> vec2u { return f64_pack(0u, a, 0); }

fn i64_to_f64(a: vec2u) -> vec2u { return f64_pack(a.y & 0x80000000u, abs64(a), 0); }

// Truncates.
fn f64_to_64(a: vec2u) -> vec2u {
  let x = f64_unpack(a);
  let magnitude = select(shift_right_u64(x.xy, vec2u(0u - x.z, 0u)), shift_left64(x.xy, vec2u(x.z, 0u)), i32(x.z) > 0);
  return select(magnitude, neg64(magnitude), f64_sign(a) != 0u);
}

fn f32_to_f64(x: f32) -> vec2u {
  let bits = bitcast<u32>(x);
  let significand = (bits & 0x7fffffu) | (min(exponent_of(x), 1u) << 23u);
  let special = vec2u(bits << 29u, (bits & 0x80000000u) | 0x7ff00000u | ((bits & 0x7fffffu) >> 3u));
  return select(special, f64_pack(bits & 0x80000000u, vec2u(significand, 0u), i32(max(exponent_of(x), 1u)) - 150), is_finite(x));
}

// Rounding to odd lets a second rounding, to a 16-bit float, give what a single one would.
fn f64_to_f32(a: vec2u, to_odd: bool) -> f32 {
  let x = f64_unpack(a);
  let field = i32(x.z) + 189;
  let top = shift_right_sticky(x.xy, 37u + u32(max(1 - field, 0))).x;
  let kept = top >> 2u;
  let rounded = select(kept + u32((top & 3u) + (kept & 1u) > 2u), kept | min(top & 3u, 1u), to_odd);
  let magnitude = select((u32(max(field - 1, 0)) << 23u) + rounded, 0x7f800000u, field > 254);
  return bitcast<f32>(select(magnitude, 0x7fc00000u, f64_is_nan(a)) | f64_sign(a));
}

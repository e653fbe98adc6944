// Transcendental functions of float64, within 1e-12, on top of library_float64.wgsl. They sum Taylor series in loops,

fn f64_one() -> vec2u { return f64_power_of_two(0); }

// pi * 2^exponent.
fn f64_pi(exponent: i32) -> vec2u { return vec2u(0x54442d18u, u32(0x400921fb + exponent * 0x100000)); }

fn i32_to_f64(n: i32) -> vec2u { return i64_to_f64(vec2u(u32(n), u32(n >> 31u))); }

// A finite a, times 2^exponent.
fn f64_scale(a: vec2u, exponent: i32) -> vec2u {
  let x = f64_unpack(a);
  return f64_pack(f64_sign(a), x.xy, i32(x.z) + exponent);
}

// A finite a, over a small whole number.
fn f64_over(a: vec2u, n: u32) -> vec2u {
  let x = f64_unpack(a);
  let middle = ((x.y % n) << 16u) | (x.x >> 16u);
  let low = ((middle % n) << 16u) | (x.x & 0xffffu);
  return f64_pack(f64_sign(a), vec2u(((middle / n) << 16u) | (low / n), x.y / n), i32(x.z));
}

fn f64_is_negligible(term: vec2u, sum: vec2u) -> bool { return f64_abs(term).y + 0x3800000u < f64_abs(sum).y; }

// 1 + t(1) + t(2) + ..., where t(n) = t(n - 1) * z / (d.x n^2 + d.y n + d.z).
fn f64_series(z: vec2u, d: vec3i) -> vec2u {
  var term = f64_one();
  var sum = term;
  for (var n = 1; n < 200 && !f64_is_negligible(term, sum); n++) {
    term = f64_over(f64_mul(term, z), u32((d.x * n + d.y) * n + d.z));
    sum = f64_add(sum, term);
  }
  return sum;
}

// s (1 + z / 3 + z^2 / 5 + ...), where z is s^2 with the given sign: atanh or atan. The small terms come first.
fn f64_odd_series(s: vec2u, sign: u32) -> vec2u {
  let z = f64_flip(f64_mul(s, s), sign);
  var sum = vec2u();
  for (var n = 2 * min(21, 30 / max(1022 - i32(f64_abs(s).y >> 20u), 1)) + 1; n > 0; n -= 2) {
    sum = f64_add(f64_mul(sum, z), f64_over(f64_one(), u32(n)));
  }
  return f64_mul(s, sum);
}

fn f64_exp(a: vec2u) -> vec2u {
  if (f64_is_nan(a)) { return a; }
  if (!less_u64(f64_abs(a), f64_power_of_two(10))) { return select(vec2u(), f64_infinity(0u), f64_sign(a) == 0u); }
  let twos = i32(round(f64_to_f32(a, false) * 1.442695));
  let k = i32_to_f64(twos);
  // ln 2 in two parts, of which the first is short enough for an exact product.
  let r = f64_sub(f64_sub(a, f64_mul(k, vec2u(0u, 0x3fe62e42u))), f64_mul(k, vec2u(0x3de6af28u, 0x3e9fdf47u)));
  return f64_scale(f64_series(r, vec3(0, 1, 0)), twos);
}

// With a = m 2^e and m within a factor of sqrt 2 of 1, log a = e ln 2 + 2 atanh((m - 1) / (m + 1)).
fn f64_log(a: vec2u) -> vec2u {
  if (f64_is_zero(a)) { return f64_infinity(0x80000000u); }
  if (f64_sign(a) != 0u) { return f64_nan(); }
  if (!f64_is_finite(a)) { return a; }
  let x = f64_unpack(a);
  let places = 62 + i32(x.y > 0x5a827999u);
  let m = f64_pack(0u, x.xy, -places);
  let half_log = f64_odd_series(f64_div(f64_sub(m, f64_one()), f64_add(m, f64_one())), 0u);
  return f64_add(f64_mul(i32_to_f64(i32(x.z) + places), vec2u(0xfefa39efu, 0x3fe62e42u)), f64_scale(half_log, 1));
}

// Repeated squaring is exact whenever the result is a float64.
fn f64_pow(base: vec2u, exponent: vec2u) -> vec2u {
  if (f64_is_zero(exponent) | all(base == f64_one())) { return f64_one(); }
  let is_whole = f64_equal(f64_round(exponent), exponent);
  if (f64_is_nan(base) | f64_is_nan(exponent) | (f64_less(base, vec2u()) & f64_is_finite(base) & !is_whole)) { return f64_nan(); }
  let count = f64_to_64(f64_abs(exponent)).x;
  let sign = select(0u, f64_sign(base), is_whole & ((count & 1u) != 0u));
  if (all(f64_abs(base) == f64_one())) { return f64_flip(f64_one(), sign); }
  if (is_whole & less_u64(f64_abs(exponent), f64_power_of_two(10))) {
    var power = f64_one();
    var factor = f64_abs(base);
    for (var bits = count; bits != 0u; bits >>= 1u) {
      power = select(power, f64_mul(power, factor), (bits & 1u) != 0u);
      factor = f64_mul(factor, factor);
    }
    if (f64_sign(exponent) == 0u) { return f64_flip(power, sign); }
    if (f64_is_finite(power)) { return f64_flip(f64_div(f64_one(), power), sign); }
  }
  return f64_flip(f64_exp(f64_mul(exponent, f64_log(f64_abs(base)))), sign);
}

// With e = exp(2 x) - 1, tanh x = e / (e + 2).
fn f64_tanh(a: vec2u) -> vec2u {
  if (!less_u64(f64_abs(a), f64_power_of_two(5))) { return select(f64_flip(f64_one(), f64_sign(a)), a, f64_is_nan(a)); }
  let twice = f64_scale(f64_abs(a), 1);
  let e = f64_mul(twice, f64_series(twice, vec3(0, 1, 1)));
  return f64_flip(f64_div(e, f64_add(e, f64_power_of_two(1))), f64_sign(a));
}

// 2 x exp(-x^2) / sqrt(pi) times a series whose terms are all positive.
fn f64_erf(a: vec2u) -> vec2u {
  if (f64_abs(a).y >= 0x40180000u) { return select(f64_flip(f64_one(), f64_sign(a)), a, f64_is_nan(a)); }
  let z = f64_mul(a, a);
  let ratio = f64_div(f64_series(f64_scale(z, 1), vec3(0, 2, 1)), f64_series(z, vec3(0, 1, 0)));
  let magnitude = f64_mul(f64_mul(ratio, vec2u(0x50429b6du, 0x3ff20dd7u)), f64_abs(a));
  return f64_flip(f64_min(magnitude, f64_one()), f64_sign(a));
}

// Reduces the argument to within tan(pi / 8).
fn f64_atan(a: vec2u) -> vec2u {
  if (f64_is_nan(a)) { return a; }
  let x = f64_abs(a);
  let is_far = x.y > 0x4003504fu;
  let is_near = x.y < 0x3fda8279u;
  let dividend = select(select(f64_sub(x, f64_one()), x, is_near), f64_neg(f64_one()), is_far);
  let divisor = select(select(f64_add(x, f64_one()), f64_one(), is_near), x, is_far);
  let start = select(f64_pi(i32(is_far) - 2), vec2u(), is_near);
  return f64_flip(f64_add(start, f64_odd_series(f64_div(dividend, divisor), 0x80000000u)), f64_sign(a));
}

// 32 bits of 1 / (2 pi), after the first `place` bits behind the point.
fn inverse_turn_bits(place: i32) -> u32 {
  var words = array(
    0u, 0x28be60dbu, 0x9391054au, 0x7f09d5f4u, 0x7d4d3770u, 0x36d8a566u, 0x4f10e410u, 0x7f9458eau, 0xf7aef158u,
    0x6dc91b8eu, 0x909374b8u, 0x01924bbau, 0x82746487u, 0x3f877ac7u, 0x2c4a69cfu, 0xba208d7du, 0x4baed121u,
    0x3a671c09u, 0xad17df90u, 0x4e64758eu, 0x60d4ce7du, 0x272117e2u, 0xef7e4a0eu, 0xc7fe25ffu, 0xf7816603u,
    0xfbcbc462u, 0xd6829b47u, 0xdb4d9fb3u, 0xc9f2c26du, 0xd3d18fd9u, 0xa797fa8bu, 0x5d49eeb1u, 0xfaf97c5eu,
    0xcf41ce7du, 0xe294a4bau, 0x9afed7ecu, 0x47e35742u, 0x1580cc11u);
  let first = (place >> 5u) + 1;
  let shift = u32(place) & 31u;
  return (words[max(first, 0)] << shift) | ((words[max(first + 1, 0)] >> 1u) >> (31u - shift));
}

// The fraction of a turn in an angle, to 128 bits, lowest word first: Payne and Hanek's reduction.
fn f64_turn_fraction(angle: vec2u) -> vec4u {
  let x = f64_unpack(angle);
  var fraction = vec4u();
  var carry = vec2u();
  for (var place = i32(x.z) + 160; place >= i32(x.z); place -= 32) {
    let bits = inverse_turn_bits(place);
    let low = multiply_add_words(bits, x.x, carry.x, 0u);
    carry = multiply_add_words(bits, x.y, carry.y, low.y);
    fraction = vec4u(fraction.yzw, low.x);
  }
  return fraction;
}

// sin(x + quarters * pi / 2), for x of 0 or more.
fn f64_quarter_sine(x: vec2u, quarters: u32) -> vec2u {
  if (!f64_is_finite(x)) { return f64_nan(); }
  var r = x;
  var quadrant = quarters;
  if (x.y >= 0x3fe80000u) {
    let turn = f64_turn_fraction(x);
    quadrant += (turn.w + 0x20000000u) >> 30u;
    let rest = vec2u(turn.z, u32(i32(turn.w << 2u) >> 2u));
    r = f64_mul(f64_add(i64_to_f64(rest), f64_pack(0u, turn.xy, -64)), f64_pi(-63));
  }
  let is_cosine = (quadrant & 1u) != 0u;
  let series = f64_series(f64_neg(f64_mul(r, r)), vec3(4, select(2, -2, is_cosine), 0));
  return f64_flip(select(f64_mul(r, series), series, is_cosine), (quadrant >> 1u) << 31u);
}

fn f64_sin(a: vec2u) -> vec2u { return f64_flip(f64_quarter_sine(f64_abs(a), 0u), f64_sign(a)); }

fn f64_cos(a: vec2u) -> vec2u { return f64_quarter_sine(f64_abs(a), 1u); }

// Float functions that WGSL lacks, or promises too little about. A shader gets the ones that it calls.
// No function may hold a blank line.

// A call, so that infinity and NaN are not constant expressions, which may not hold them.
fn float_from_bits(bits: u32) -> f32 { return bitcast<f32>(bits); }

// On the bits, since a shader compiler may assume that x == x.
fn is_nan(x: f32) -> bool { return (bitcast<u32>(x) & 0x7fffffffu) > 0x7f800000u; }

fn is_finite(x: f32) -> bool { return (bitcast<u32>(x) & 0x7fffffffu) < 0x7f800000u; }

fn with_sign_of(magnitude: f32, x: f32) -> f32 { return bitcast<f32>(bitcast<u32>(magnitude) ^ (bitcast<u32>(x) & 0x80000000u)); }

fn real_min(a: f32, b: f32) -> f32 { return select(min(a, b), a + b, is_nan(a) | is_nan(b)); }

fn real_max(a: f32, b: f32) -> f32 { return select(max(a, b), a + b, is_nan(a) | is_nan(b)); }

// One Newton step on the residual.
fn precise_quotient(a: f32, b: f32) -> f32 {
  let estimate = a / b;
  let corrected = estimate + fma(-estimate, b, a) / b;
  return select(estimate, corrected, is_finite(corrected));
}

fn real_remainder(a: f32, b: f32) -> f32 {
  var rest = fma(-trunc(abs(a) / abs(b)), abs(b), abs(a));
  rest = select(rest, rest + abs(b), rest < 0.0);
  rest = select(rest, rest - abs(b), rest >= abs(b));
  return select(with_sign_of(rest, a), a, abs(a) < abs(b));
}

// The built-in is accurate near 1 only in absolute terms. There, log(x) = 2 atanh(s) with s = (x - 1) / (x + 1).
fn real_log(x: f32) -> f32 {
  let s = (x - 1.0) / (x + 1.0);
  let z = s * s;
  let near_one = 2.0 * s * (1.0 + z * (1.0 / 3.0 + z * (0.2 + z * (1.0 / 7.0))));
  return select(log(x), near_one, abs(x - 1.0) < 0.25);
}

fn real_pow(base: f32, exponent: f32) -> f32 {
  if (exponent == 0.0 || base == 1.0) { return 1.0; }
  let magnitude = exp2(exponent * log2(abs(base)));
  let is_whole = floor(exponent) == exponent;
  if (base < 0.0 && !is_whole) { return float_from_bits(0x7fc00000u); }
  let is_odd = is_whole && floor(exponent * 0.5) != exponent * 0.5;
  return select(magnitude, with_sign_of(magnitude, base), is_odd);
}

// The built-in overflows to NaN on some GPUs.
fn real_tanh(x: f32) -> f32 {
  let z = x * x;
  let near_zero = x * (1.0 + z * (-1.0 / 3.0 + z * (2.0 / 15.0 + z * (-17.0 / 315.0))));
  let e = exp(-2.0 * abs(x));
  return select(with_sign_of((1.0 - e) / (1.0 + e), x), near_zero, abs(x) < 0.2);
}

// Abramowitz and Stegun's formula 7.1.26, and the Taylor series near zero.
fn real_erf(x: f32) -> f32 {
  let z = x * x;
  let near_zero = 1.1283791671 * x * (1.0 + z * (-1.0 / 3.0 + z * (0.1 + z * (-1.0 / 42.0))));
  let t = 1.0 / (1.0 + 0.3275911 * abs(x));
  let series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
  return select(with_sign_of(1.0 - series * exp(-z), x), near_zero, abs(x) < 0.25);
}

// sin(x + quarters * pi / 2). The built-ins promise 2^-11, and that only within one turn.
fn quarter_sine(x: f32, quarters: i32) -> f32 {
  let turns = round(x * 0.63661977236758);
  let r = fma(turns, 1.7151245100059e-15, fma(turns, 4.371138828673793e-8, fma(turns, -1.5707963705062866, x)));
  let z = r * r;
  let sine = r + r * z * (-1.0 / 6.0 + z * (1.0 / 120.0 + z * (-1.0 / 5040.0 + z * (1.0 / 362880.0))));
  let cosine = 1.0 + z * (-0.5 + z * (1.0 / 24.0 + z * (-1.0 / 720.0 + z * (1.0 / 40320.0))));
  let quadrant = i32(turns) + quarters;
  let value = select(sine, cosine, (quadrant & 1) != 0);
  return select(value, -value, (quadrant & 2) != 0);
}

// Reduces the argument to within tan(pi / 8), where the Taylor series converges fast.
fn real_atan(x: f32) -> f32 {
  let a = abs(x);
  let far = a > 2.4142135624;
  let middle = a > 0.4142135624;
  let r = select(select(a, (a - 1.0) / (a + 1.0), middle), -1.0 / a, far);
  let z = r * r;
  let tail = 1.0 / 9.0 + z * (-1.0 / 11.0 + z * (1.0 / 13.0 + z * (-1.0 / 15.0)));
  let angle = r + r * z * (-1.0 / 3.0 + z * (0.2 + z * (-1.0 / 7.0 + z * tail)));
  return with_sign_of(angle + select(select(0.0, 0.7853981633974, middle), 1.5707963267949, far), x);
}

fn bf16_bits(x: f32) -> u32 {
  let bits = bitcast<u32>(x);
  return select((bits + 0x7fffu + ((bits >> 16u) & 1u)) >> 16u, 0x7fc0u, is_nan(x));
}

// Rounds to nearest. What f32 could hold only as a subnormal becomes zero.
fn f64_to_f32(bits: vec2u) -> f32 {
  let exponent = (bits.y >> 20u) & 0x7ffu;
  let fraction = ((bits.y & 0xfffffu) << 3u) | (bits.x >> 29u);
  let rounds_up = (bits.x & 0x1fffffffu) + (fraction & 1u) > 0x10000000u;
  var magnitude = ((exponent - 896u) << 23u) + fraction + u32(rounds_up);
  if (exponent <= 896u) { magnitude = 0u; }
  if (exponent > 1150u) { magnitude = 0x7f800000u; }
  if (exponent == 0x7ffu && (fraction | bits.x) != 0u) { magnitude = 0x7fc00000u; }
  return bitcast<f32>(magnitude | (bits.y & 0x80000000u));
}

fn f32_to_f64(x: f32) -> vec2u {
  let bits = bitcast<u32>(x);
  let exponent = (bits >> 23u) & 0xffu;
  if (exponent == 0u) { return vec2u(0u, bits & 0x80000000u); }
  let widened = select(exponent + 896u, 0x7ffu, exponent == 0xffu);
  return vec2u(bits << 29u, (bits & 0x80000000u) | (widened << 20u) | ((bits & 0x7fffffu) >> 3u));
}

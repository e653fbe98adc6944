// Float functions that WGSL lacks, or promises too little about. A shader gets the ones that it calls.

// A call, so that infinity and NaN are not constant expressions, which may not hold them.
fn float_from_bits(bits: u32) -> f32 { return bitcast<f32>(bits); }

// On the bits, since a shader compiler may assume that x == x.
fn is_nan(x: f32) -> bool { return (bitcast<u32>(x) & 0x7fffffffu) > 0x7f800000u; }

fn is_finite(x: f32) -> bool { return (bitcast<u32>(x) & 0x7fffffffu) < 0x7f800000u; }

fn with_sign_of(magnitude: f32, x: f32) -> f32 { return bitcast<f32>(bitcast<u32>(magnitude) ^ (bitcast<u32>(x) & 0x80000000u)); }

fn real_min(a: f32, b: f32) -> f32 { return select(min(a, b), a + b, is_nan(a) | is_nan(b)); }

fn real_max(a: f32, b: f32) -> f32 { return select(max(a, b), a + b, is_nan(a) | is_nan(b)); }

// A normal float is significand_of(x) * 2^(exponent_of(x) - 150). Exact arithmetic is done on these integers, because
// fma may round twice and shader compilers may reorder float operations.
fn exponent_of(x: f32) -> u32 { return (bitcast<u32>(x) >> 23u) & 0xffu; }

fn significand_of(x: f32) -> u32 { return (bitcast<u32>(x) & 0x7fffffu) | 0x800000u; }

fn is_normal_exponent(exponent: u32) -> bool { return exponent - 1u < 254u; }

// Correctly rounded. The built-in's estimate leaves a remainder so small that its low 32 bits give it exactly.
fn precise_quotient(a: f32, b: f32) -> f32 {
  let divisor = significand_of(b);
  let borrow = u32(significand_of(a) < divisor);
  let dividend = significand_of(a) << borrow;
  let estimate = u32(f32(dividend) / f32(divisor) * 0x1p23f);
  let closer = estimate + u32(i32(round(f32(i32((dividend << 23u) - estimate * divisor)) / f32(divisor))));
  let twice_rest = 2 * i32((dividend << 23u) - closer * divisor);
  let nearest = closer + u32(twice_rest > i32(divisor)) - u32(twice_rest < -i32(divisor));
  let exponent = exponent_of(a) + 127u - exponent_of(b) - borrow;
  let quotient = with_sign_of(with_sign_of(bitcast<f32>(((exponent - 1u) << 23u) + nearest), a), b);
  let is_normal = is_normal_exponent(exponent) & is_normal_exponent(exponent_of(a)) & is_normal_exponent(exponent_of(b));
  return select(a / b, quotient, is_normal);
}

// Correctly rounded, in the same way.
fn precise_root(x: f32) -> f32 {
  let shift = 24u - (exponent_of(x) & 1u);
  let square = significand_of(x) << shift;
  let estimate = u32(sqrt(f32(significand_of(x)) * f32(1u << shift)));
  let closer = estimate + u32(i32(round(f32(i32(square - estimate * estimate)) / f32(2u * estimate))));
  let rest = i32(square - closer * closer);
  let nearest = closer + u32(rest > i32(closer)) - u32(rest <= -i32(closer));
  let root = bitcast<f32>((((exponent_of(x) + 125u) >> 1u) << 23u) + nearest);
  return select(sqrt(x), root, is_normal_exponent(bitcast<u32>(x) >> 23u));
}

// Exact: long division, eight bits at a time.
fn real_remainder(a: f32, b: f32) -> f32 {
  if (!is_finite(a) || is_nan(b) || exponent_of(b) == 0u) { return float_from_bits(0x7fc00000u); }
  if (abs(a) < abs(b)) { return a; }
  var rest = significand_of(a) % significand_of(b);
  for (var bits = i32(exponent_of(a) - exponent_of(b)); bits > 0; bits -= 8) {
    rest = (rest << u32(min(bits, 8))) % significand_of(b);
  }
  return with_sign_of(f32(rest) * 0x1p-23f * bitcast<f32>(exponent_of(b) << 23u), a);
}

// The built-in is accurate near 1 only in absolute terms. There, log(x) = 2 atanh(s) with s = (x - 1) / (x + 1).
fn real_log(x: f32) -> f32 {
  let s = (x - 1.0) / (x + 1.0);
  let z = s * s;
  let near_one = 2.0 * s * (1.0 + z * (1.0 / 3.0 + z * (0.2 + z * (1.0 / 7.0))));
  return select(log(x), near_one, abs(x - 1.0) < 0.25);
}

// By repeated squaring, which is exact whenever the result is a float.
fn whole_power(base: f32, exponent: u32) -> f32 {
  var result = 1.0;
  var factor = base;
  for (var bits = exponent; bits != 0u; bits >>= 1u) {
    result *= select(1.0, factor, (bits & 1u) != 0u);
    factor *= factor;
  }
  return result;
}

fn real_pow(base: f32, exponent: f32) -> f32 {
  if ((exponent == 0.0 && !is_nan(exponent)) || (base == 1.0 && !is_nan(base))) { return 1.0; }
  let is_whole = floor(exponent) == exponent;
  if (is_nan(base) || is_nan(exponent) || (base < 0.0 && is_finite(base) && !is_whole)) { return float_from_bits(0x7fc00000u); }
  var magnitude = exp2(exponent * log2(abs(base)));
  if (is_whole && abs(exponent) < 128.0) {
    let power = whole_power(abs(base), u32(abs(exponent)));
    if (is_normal_exponent(exponent_of(power))) { magnitude = select(power, precise_quotient(1.0, power), exponent < 0.0); }
  }
  if (!is_normal_exponent(exponent_of(base)) || !is_finite(exponent)) {
    magnitude = select(float_from_bits(select(0u, 0x7f800000u, (abs(base) > 1.0) == (exponent > 0.0))), 1.0, base == -1.0);
  }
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

// The fraction of a turn in an angle of 0.5 or more, in units of 2^-32. Of the bits of 1 / (2 pi), the 64 that matter
// start at the angle's exponent: earlier ones give whole turns.
fn turn_fraction(angle: f32) -> u32 {
  let start = exponent_of(angle) - 118u;
  var words = vec3u(0u, 0x28be60dbu, 0x9391054au);
  if (start >= 32u) { words = vec3u(words.yz, 0x7f09d5f4u); }
  if (start >= 64u) { words = vec3u(words.yz, 0x7d4d3770u); }
  if (start >= 96u) { words = vec3u(words.yz, 0x36d8a566u); }
  if (start >= 128u) { words = vec3u(words.yz, 0x4f10e410u); }
  let window = (words.xy << vec2u(start & 31u)) | ((words.yz >> vec2u(1u)) >> vec2u(31u - (start & 31u)));
  return significand_of(angle) * window.x + u32(f32(significand_of(angle)) * f32(window.y) * 0x1p-32f);
}

// sin(x + quarters * pi / 2). The built-ins promise 2^-11, and that only within one turn.
fn quarter_sine(x: f32, quarters: i32) -> f32 {
  let is_small = abs(x) < 0.75;
  let fraction = select(turn_fraction(x), 0u, is_small);
  let r = select(f32(i32(fraction << 2u)) * 3.6572951981679e-10, abs(x), is_small);
  let z = r * r;
  let sine = r + r * z * (-1.0 / 6.0 + z * (1.0 / 120.0 + z * (-1.0 / 5040.0 + z * (1.0 / 362880.0))));
  let cosine = 1.0 + z * (-0.5 + z * (1.0 / 24.0 + z * (-1.0 / 720.0 + z * (1.0 / 40320.0))));
  let quadrant = ((fraction + 0x20000000u) >> 30u) + u32(select(quarters, 2 - quarters, x < 0.0));
  let value = select(sine, cosine, (quadrant & 1u) != 0u);
  return select(float_from_bits(0x7fc00000u), select(value, -value, (quadrant & 2u) != 0u), is_finite(x));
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

// Counts steps of f16's precision at x. pack2x16float cannot be trusted with this: it truncates on some GPUs, and
// Direct3D's overflows to 65,504.
fn round_to_float16(x: f32) -> f32 {
  let binade = max(bitcast<u32>(x) & 0x7f800000u, 0x38800000u);
  let steps = round(x * bitcast<f32>(0x84000000u - binade));
  return steps * bitcast<f32>(select(0x7f800000u, binade - 0x05000000u, abs(x) < 65520.0));
}

fn f16_bits(low: f32, high: f32) -> u32 { return pack2x16float(vec2f(round_to_float16(low), round_to_float16(high))); }

fn bf16_bits(x: f32) -> u32 {
  let bits = bitcast<u32>(x);
  return select((bits + 0x7fffu + ((bits >> 16u) & 1u)) >> 16u, 0x7fc0u, is_nan(x));
}

fn round_to_bfloat16(x: f32) -> f32 { return bitcast<f32>(bf16_bits(x) << 16u); }

// The top bit of a workgroup count is a zero that the shader compiler cannot see. That keeps it from merging the step
// before with the step after, as into an fma.
fn round_to_float32(x: f32) -> f32 { return bitcast<f32>(bitcast<u32>(x) ^ (sizes[0].y & 0x80000000u)); }

// Needs the f16 extension.
fn as_halves(low: vec4f, high: vec4f) -> vec4u { return vec4u(bitcast<vec2u>(vec4h(low)), bitcast<vec2u>(vec4h(high))); }

// (code - zero) * scale as f16, for the eight codes of a word. In the mantissa of 1024, a code counts as itself.
fn scaled_nibbles(word: u32, scale_and_zero: vec2f) -> vec4u {
  let bytes = (vec4(word) >> vec4(0u, 8u, 16u, 24u)) & vec4(255u);
  let pairs = ((bytes * 0x1001u) & vec4(0xf000fu)) | vec4(0x64006400u);
  let scale = f16(scale_and_zero.x);
  let offset = f16(1024f + scale_and_zero.y);
  return vec4u(bitcast<vec2u>((bitcast<vec4h>(pairs.xy) - offset) * scale), bitcast<vec2u>((bitcast<vec4h>(pairs.zw) - offset) * scale));
}

fn real_sin(x: f32) -> f32 { return quarter_sine(x, 0); }
fn real_cos(x: f32) -> f32 { return quarter_sine(x, 1); }

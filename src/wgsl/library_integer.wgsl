// Integer functions that WGSL lacks. A 64-bit integer is a vec2u, low word first. A shader gets the functions that it

// For index arithmetic: `a` is a signed number that has wrapped.
fn floor_quotient(a: u32, b: u32) -> u32 { return select(a / b, ~(~a / b), i32(a) < 0); }

fn floor_remainder(a: u32, b: u32) -> u32 { return a - floor_quotient(a, b) * b; }

fn quotient_u32(a: u32, b: u32) -> u32 { return select(a / max(b, 1u), 0u, b == 0u); }

fn quotient_i32(a: i32, b: i32) -> i32 {
  let magnitude = i32(quotient_u32(u32(abs(a)), u32(abs(b))));
  return select(magnitude, 0 - magnitude, (a ^ b) < 0);
}

fn power_u32(base: u32, exponent: u32) -> u32 {
  var result = 1u;
  var factor = base;
  for (var bits = exponent; bits != 0u; bits >>= 1u) {
    result *= select(1u, factor, (bits & 1u) != 0u);
    factor *= factor;
  }
  return result;
}

fn power_i32(base: i32, exponent: i32) -> i32 {
  return select(i32(power_u32(u32(base), u32(exponent))), 0, exponent < 0 && abs(base) != 1);
}

fn add64(a: vec2u, b: vec2u) -> vec2u { return vec2u(a.x + b.x, a.y + b.y + u32(a.x + b.x < a.x)); }

fn neg64(a: vec2u) -> vec2u { return vec2u(0u - a.x, ~a.y + u32(a.x == 0u)); }

fn abs64(a: vec2u) -> vec2u { return select(a, neg64(a), i32(a.y) < 0); }

fn mul64(a: vec2u, b: vec2u) -> vec2u {
  let low = (a.x & 0xffffu) * (b.x & 0xffffu);
  let first = (a.x >> 16u) * (b.x & 0xffffu) + (low >> 16u);
  let second = (a.x & 0xffffu) * (b.x >> 16u) + (first & 0xffffu);
  let high = (a.x >> 16u) * (b.x >> 16u) + (first >> 16u) + (second >> 16u);
  return vec2u(a.x * b.x, high + a.x * b.y + a.y * b.x);
}

fn less_u64(a: vec2u, b: vec2u) -> bool { return select(a.y < b.y, a.x < b.x, a.y == b.y); }

fn less_i64(a: vec2u, b: vec2u) -> bool { return select(i32(a.y) < i32(b.y), a.x < b.x, a.y == b.y); }

fn shift_left64(a: vec2u, count: vec2u) -> vec2u {
  if (count.y != 0u || count.x >= 64u) { return vec2u(); }
  let n = count.x & 31u;
  if (count.x >= 32u) { return vec2u(0u, a.x << n); }
  return vec2u(a.x << n, (a.y << n) | ((a.x >> 1u) >> (31u - n)));
}

fn shift_right_u64(a: vec2u, count: vec2u) -> vec2u {
  if (count.y != 0u || count.x >= 64u) { return vec2u(); }
  let n = count.x & 31u;
  if (count.x >= 32u) { return vec2u(a.y >> n, 0u); }
  return vec2u((a.x >> n) | ((a.y << 1u) << (31u - n)), a.y >> n);
}

fn shift_right_i64(a: vec2u, count: vec2u) -> vec2u {
  let fill = vec2u(u32(i32(a.y) >> 31u));
  return shift_right_u64(a ^ fill, count) ^ fill;
}

// The quotient in xy and the remainder in zw.
fn divide_u64(a: vec2u, b: vec2u) -> vec4u {
  if (all(b == vec2u())) { return vec4u(); }
  if (a.y == 0u && b.y == 0u) { return vec4u(a.x / b.x, 0u, a.x % b.x, 0u); }
  var quotient = a;
  var rest = vec2u();
  for (var i = 0u; i < 64u; i++) {
    let overflows = (rest.y >> 31u) != 0u;
    rest = vec2u((rest.x << 1u) | (quotient.y >> 31u), (rest.y << 1u) | (rest.x >> 31u));
    let fits = overflows || !less_u64(rest, b);
    quotient = vec2u((quotient.x << 1u) | u32(fits), (quotient.y << 1u) | (quotient.x >> 31u));
    rest = select(rest, add64(rest, neg64(b)), fits);
  }
  return vec4u(quotient, rest);
}

fn divide_i64(a: vec2u, b: vec2u) -> vec4u {
  let result = divide_u64(abs64(a), abs64(b));
  return vec4u(select(result.xy, neg64(result.xy), i32(a.y ^ b.y) < 0), select(result.zw, neg64(result.zw), i32(a.y) < 0));
}

fn power_u64(base: vec2u, exponent: vec2u) -> vec2u {
  var result = vec2u(1u, 0u);
  var factor = base;
  for (var bits = exponent; any(bits != vec2u()); bits = shift_right_u64(bits, vec2u(1u, 0u))) {
    result = select(result, mul64(result, factor), (bits.x & 1u) != 0u);
    factor = mul64(factor, factor);
  }
  return result;
}

fn power_i64(base: vec2u, exponent: vec2u) -> vec2u {
  return select(power_u64(base, exponent), vec2u(), i32(exponent.y) < 0 && any(abs64(base) != vec2u(1u, 0u)));
}

// Keeps the top 32 bits and a sticky bit for the rest, so that it rounds once.
fn u64_to_f32(a: vec2u) -> f32 {
  if (a.y == 0u) { return f32(a.x); }
  let spare = countLeadingZeros(a.y);
  let top = shift_left64(a, vec2u(spare, 0u));
  return ldexp(f32(top.y | u32(top.x != 0u)), 32 - i32(spare));
}

fn i64_to_f32(a: vec2u) -> f32 { return u64_to_f32(abs64(a)) * select(1.0, -1.0, i32(a.y) < 0); }

fn f32_to_64(x: f32) -> vec2u {
  let high = floor(abs(x) * 0x1p-32f);
  let magnitude = vec2u(u32(abs(x) - high * 0x1p32f), u32(high));
  return select(magnitude, neg64(magnitude), x < 0.0);
}

fn neg_u32(x: u32) -> u32 { return 0u - x; }
fn remainder_i32(a: i32, b: i32) -> i32 { return select(a - quotient_i32(a, b) * b, 0, b == 0); }
fn remainder_u32(a: u32, b: u32) -> u32 { return a % max(b, 1u); }
fn shift_left_i32(a: i32, b: i32) -> i32 { return select(0, a << (u32(b) & 31u), u32(b) < 32u); }
fn shift_left_u32(a: u32, b: u32) -> u32 { return select(0u, a << (b & 31u), b < 32u); }
fn shift_right_i32(a: i32, b: i32) -> i32 { return a >> min(u32(b), 31u); }
fn shift_right_u32(a: u32, b: u32) -> u32 { return select(0u, a >> (b & 31u), b < 32u); }

fn sub64(a: vec2u, b: vec2u) -> vec2u { return add64(a, neg64(b)); }
fn quotient_i64(a: vec2u, b: vec2u) -> vec2u { return divide_i64(a, b).xy; }
fn quotient_u64(a: vec2u, b: vec2u) -> vec2u { return divide_u64(a, b).xy; }
fn remainder_i64(a: vec2u, b: vec2u) -> vec2u { return divide_i64(a, b).zw; }
fn remainder_u64(a: vec2u, b: vec2u) -> vec2u { return divide_u64(a, b).zw; }
fn equal64(a: vec2u, b: vec2u) -> bool { return all(a == b); }
fn less_equal_i64(a: vec2u, b: vec2u) -> bool { return !less_i64(b, a); }
fn less_equal_u64(a: vec2u, b: vec2u) -> bool { return !less_u64(b, a); }
fn min_i64(a: vec2u, b: vec2u) -> vec2u { return select(a, b, less_i64(b, a)); }
fn min_u64(a: vec2u, b: vec2u) -> vec2u { return select(a, b, less_u64(b, a)); }
fn max_i64(a: vec2u, b: vec2u) -> vec2u { return select(a, b, less_i64(a, b)); }
fn max_u64(a: vec2u, b: vec2u) -> vec2u { return select(a, b, less_u64(a, b)); }

// An invocation's place in a grid `across` wide. Of four neighbours, two have each x and two each y, which lets NVIDIA's
// GPUs read a vector of workgroup memory by either in half the time.
fn grid_x(thread: u32, across: u32) -> u32 { return thread / 2u % across; }

fn grid_y(thread: u32, across: u32) -> u32 { return thread / (2u * across) * 2u + thread % 2u; }

// The extremes of some floats, as a pair of keys that `max` combines: one orders them downwards and one upwards. Zeros
// mean that nothing has been seen. A NaN lies beyond one of the infinities, so it is never lost.

var<private> seen: vec2u;
var<workgroup> seen_by_all: array<atomic<u32>, 2>;

fn see(x: f32) {
  let key = bitcast<u32>(x) ^ (u32(bitcast<i32>(x) >> 31u) | 0x80000000u);
  seen = max(seen, vec2u(~key, key));
}

// Gives every invocation what any of them has seen.
fn share_seen(thread: u32) {
  workgroupBarrier();
  if (thread == 0u) {
    atomicStore(&seen_by_all[0], 0u);
    atomicStore(&seen_by_all[1], 0u);
  }
  workgroupBarrier();
  atomicMax(&seen_by_all[0], seen.x);
  atomicMax(&seen_by_all[1], seen.y);
  workgroupBarrier();
  seen = vec2u(atomicLoad(&seen_by_all[0]), atomicLoad(&seen_by_all[1]));
}

// The least and the greatest, which are then forgotten.
fn take_seen() -> vec2f {
  let keys = vec2u(~seen.x, seen.y);
  let pair = bitcast<vec2f>(select(~keys, keys ^ vec2u(0x80000000u), keys >= vec2u(0x80000000u)));
  seen = vec2u();
  return select(pair, vec2f(pair.x + pair.y), is_nan(pair.x) | is_nan(pair.y));
}

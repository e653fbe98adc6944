// Joins the splits of attention_decoding, with one workgroup for each query. TEAM invocations share a quad of the result.
// Hooks: load_partial(place), store (see hooks.h).

const LOWEST = -0x1.fffffep+127f;

var<workgroup> member_sums: array<vec4f, TEAM * VALUE_QUADS>;
// The largest score, and the total weight relative to it.
var<workgroup> member_scales: array<vec2f, TEAM>;

fn run(group: u32, thread: u32) {
  let quad = thread % VALUE_QUADS;
  let member = thread / VALUE_QUADS;
  let last_split = (key_count() - 1u) / keys_each();

  var sums: array<vec4f, SPLITS_EACH>;
  var scales: array<vec2f, SPLITS_EACH>;
  var largest = LOWEST;
  @unroll for (var i = 0u; i < SPLITS_EACH; i++) {
    let place = (group * SPLITS + min(i * TEAM + member, last_split)) * (VALUE_QUADS + 1u);
    sums[i] = load_partial(place + quad);
    scales[i] = load_partial(place + VALUE_QUADS).xy;
    largest = max(largest, scales[i].x);
  }
  var sum = vec4f();
  var total = 0.0;
  @unroll for (var i = 0u; i < SPLITS_EACH; i++) {
    let weight = select(0.0, exp(scales[i].x - largest), i * TEAM + member <= last_split);
    sum += weight * sums[i];
    total += weight * scales[i].y;
  }
  member_sums[thread] = sum;
  if (quad == 0u) { member_scales[member] = vec2(largest, total); }
  workgroupBarrier();

  if (member != 0u) { return; }
  @unroll for (var i = 0u; i < TEAM; i++) {
    largest = max(largest, member_scales[i].x);
  }
  sum = vec4f();
  total = 0.0;
  @unroll for (var i = 0u; i < TEAM; i++) {
    let weight = exp(member_scales[i].x - largest);
    sum += weight * member_sums[i * VALUE_QUADS + quad];
    total += weight * member_scales[i].y;
  }
  store(group, 0u, quad, sum * normalizer(group, 0u, largest, total));
}

// Joins the shares of attention_split, with one workgroup for each query. SLICES invocations share a quad of the result.
// Hooks: load_part(place), store (see hooks.h).

const LOWEST = -0x1.fffffep+127f;

var<workgroup> slice_sums: array<vec4f, SLICES * VALUE_QUADS>;
// The largest score, and the total weight relative to it.
var<workgroup> slice_scales: array<vec2f, SLICES>;

fn run(group: u32, thread: u32) {
  let quad = thread % VALUE_QUADS;
  let slice = thread / VALUE_QUADS;
  let last_share = (key_count() - 1u) / keys_each();

  var sums: array<vec4f, SHARES_EACH>;
  var scales: array<vec2f, SHARES_EACH>;
  var largest = LOWEST;
  for (var i = 0u; i < SHARES_EACH; i++) {
    let place = (group * SHARES + min(i * SLICES + slice, last_share)) * (VALUE_QUADS + 1u);
    sums[i] = load_part(place + quad);
    scales[i] = load_part(place + VALUE_QUADS).xy;
    largest = max(largest, scales[i].x);
  }
  var sum = vec4f();
  var total = 0.0;
  for (var i = 0u; i < SHARES_EACH; i++) {
    let weight = select(0.0, exp(scales[i].x - largest), i * SLICES + slice <= last_share);
    sum += weight * sums[i];
    total += weight * scales[i].y;
  }
  slice_sums[thread] = sum;
  if (quad == 0u) { slice_scales[slice] = vec2(largest, total); }
  workgroupBarrier();

  if (slice != 0u) { return; }
  for (var i = 0u; i < SLICES; i++) {
    largest = max(largest, slice_scales[i].x);
  }
  sum = vec4f();
  total = 0.0;
  for (var i = 0u; i < SLICES; i++) {
    let weight = exp(slice_scales[i].x - largest);
    sum += weight * slice_sums[i * VALUE_QUADS + quad];
    total += weight * slice_scales[i].y;
  }
  store(group, 0u, quad, sum * select(1.0 / total, 0.0, MASKED_ROWS_ARE_ZERO != 0u && total == 0.0));
}

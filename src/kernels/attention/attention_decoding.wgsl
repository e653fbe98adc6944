// Flash decoding. Each workgroup takes a split of the keys, 32 at a time, for HEADS queries that have the
// same keys and values. It stores its sums with their largest score, for attention_combine.
// Hooks: load_q, load_k, load_v, score (see hooks.h), sum_rows (see row_sums.h), extend_caches(batch, thread),
// store_partial(place, quad).

// Invocations that share a key. The stride is padded against bank conflicts.
const TEAM_STRIDE = TEAM + 1u;
const THREADS = TILE_KEYS * TEAM;
const LOWEST = -0x1.fffffep+127f;

var<workgroup> queries: array<vec4f, HEADS * KEY_QUADS>;
var<workgroup> products: array<f32, HEADS * TILE_KEYS * TEAM_STRIDE>;
var<workgroup> scores: array<vec4f, HEADS * TILE_QUADS>;

fn are_keys(first: u32) -> vec4<bool> { return vec4(first) + vec4(0u, 1u, 2u, 3u) < vec4(key_count()); }

fn run(group: u32, thread: u32) {
  let batch = group / SPLITS * HEADS;
  let split = group % SPLITS;
  let start = split * keys_each();
  let end = min(start + keys_each(), key_count());
  if (start >= end) { return; }

  sum_rows(batch, thread);
  for (var i = thread; i < HEADS * KEY_QUADS; i += THREADS) { queries[i] = load_q(batch + i / KEY_QUADS, 0u, i % KEY_QUADS); }
  if (EXTENDS_CACHES != 0u && end == key_count()) {
    extend_caches(batch, thread);
    storageBarrier();
  }
  workgroupBarrier();

  // The quad of the result that this invocation sums, if there is one left for it.
  let head = thread / VALUE_QUADS;
  let quad = thread % VALUE_QUADS;
  var largest = LOWEST;
  var total = 0.0;
  var sum = vec4f();
  // Keys past the end repeat the last, and get no weight.
  for (var first_key = start; first_key < end; first_key += TILE_KEYS) {
    var dots = array<f32, HEADS>();
    @unroll for (var step = 0u; step < KEY_STEPS; step++) {
      let wanted = step * TEAM + thread % TEAM;
      let at = min(wanted, KEY_QUADS - 1u);
      let key = select(vec4f(), load_k(batch, min(first_key + thread / TEAM, end - 1u), at), KEY_QUADS % TEAM == 0u || wanted == at);
      @unroll for (var h = 0u; h < HEADS; h++) {
        dots[h] += dot(queries[h * KEY_QUADS + at], key);
      }
    }
    @unroll for (var h = 0u; h < HEADS; h++) {
      products[(h * TILE_KEYS + thread / TEAM) * TEAM_STRIDE + thread % TEAM] = dots[h];
    }
    workgroupBarrier();

    if (thread < HEADS * TILE_QUADS) {
      var product = vec4f();
      @unroll for (var i = 0u; i < TEAM; i++) {
        let at = thread * 4u * TEAM_STRIDE + i;
        product += vec4(products[at], products[at + TEAM_STRIDE], products[at + 2u * TEAM_STRIDE], products[at + 3u * TEAM_STRIDE]);
      }
      let first = first_key + thread % TILE_QUADS * 4u;
      scores[thread] = select(vec4(LOWEST), score(batch + thread / TILE_QUADS, 0u, min(first, end - 1u) / 4u, product), are_keys(first));
    }
    workgroupBarrier();

    if (head < HEADS) {
      var tops = vec4(largest);
      @unroll for (var j = 0u; j < TILE_QUADS; j++) {
        tops = max(tops, scores[head * TILE_QUADS + j]);
      }
      let top = max(max(tops.x, tops.y), max(tops.z, tops.w));
      let decay = exp(largest - top);
      largest = top;
      total *= decay;
      sum *= decay;
      @unroll for (var j = 0u; j < TILE_QUADS; j++) {
        let keys = min(vec4(first_key + j * 4u) + vec4(0u, 1u, 2u, 3u), vec4(end - 1u));
        let w = select(vec4f(), exp(scores[head * TILE_QUADS + j] - top), are_keys(first_key + j * 4u));
        total += w.x + w.y + w.z + w.w;
        sum += w.x * load_v(batch, keys.x, quad) + w.y * load_v(batch, keys.y, quad) + w.z * load_v(batch, keys.z, quad) + w.w * load_v(batch, keys.w, quad);
      }
    }
  }

  if (head >= HEADS) { return; }
  let place = ((batch + head) * SPLITS + split) * (VALUE_QUADS + 1u);
  store_partial(place + quad, sum);
  if (quad == 0u) { store_partial(place + VALUE_QUADS, vec4(largest, total, 0.0, 0.0)); }
}

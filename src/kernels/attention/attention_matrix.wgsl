// Attention as in attention.wgsl, with both products on subgroup matrices of M x N x K (f16 operands, f32 sums). Each
// subgroup has M queries. The scores pass through workgroup memory, where TEAM invocations share a query. Values too
// wide for registers are cut into VALUE_SPLITS, each with workgroups of its own.
//
// A matrix's rows cannot be scaled in place, so the sums are rescaled lazily: weights are taken relative to a
// reference score that is only raised when some score exceeds it by more than f16 weights could bear.
// Hooks: load_q, load_k, load_v (by octet), score, store (see hooks.h), and those of attention_keys.wgsl.

const TEAM = THREADS / TILE_QUERIES;
const HEADROOM = 8.0;
// In the octets and quads of matrices_tint.wgsl. Rows are padded against bank conflicts.
const KEY_WIDTH = KEY_MATRICES * K / 8u;
const VALUE_WIDTH = VALUE_MATRICES * N / 8u;
const SCORE_STRIDE = TILE_KEYS / 4u + 1u;
const WEIGHT_STRIDE = TILE_KEYS / 8u + 1u;
// The octets hold keys, values and weights, and at first the queries. The quads hold scores, or blocks of the sums.
const VALUES = TILE_KEYS * (KEY_WIDTH + 1u);
const WEIGHTS = VALUES + TILE_KEYS * (VALUE_WIDTH + 1u);
const OCTETS = WEIGHTS + TILE_QUERIES * WEIGHT_STRIDE;
const FIRST_QUAD = OCTETS;
const QUADS = TILE_QUERIES * SCORE_STRIDE;
const QUERIES_AT_ONCE = min(TILE_QUERIES, OCTET_ROOM / (KEY_WIDTH + 1u) / M * M);

alias Scores = array<vec4f, QUADS_EACH>;

var<workgroup> team_values: array<f32, THREADS>;
// The latest turn that needs a higher reference.
var<workgroup> raised_at: u32;

// Keys past the end repeat the last, and get no weight.
fn fetch_key(batch: u32, first_key: u32, slot: u32) -> vec4u {
  let key = load_k(batch, min(first_key + slot / KEY_WIDTH, key_count() - 1u), min(slot % KEY_WIDTH, KEY_OCTETS - 1u));
  return select(vec4u(), key, slot % KEY_WIDTH < KEY_OCTETS);
}

fn put(start: u32, width: u32, slot: u32, octet: vec4u) {
  if (TILE_KEYS * width % THREADS == 0u || slot < TILE_KEYS * width) { put_octet(start + slot + slot / width, octet); }
}

// Returns their sum.
fn put_weights(place: u32, scores: Scores, reference: f32) -> f32 {
  var sum = vec4f();
  @unroll for (var i = 0u; i < OCTETS_EACH; i++) {
    let low = exp(scores[2u * i] - reference);
    let high = exp(scores[2u * i + 1u] - reference);
    sum += low + high;
    put_octet(place + i, as_halves(low, high));
  }
  return sum.x + sum.y + sum.z + sum.w;
}

fn run(group: u32, thread: u32, subgroup: u32) {
  var work = work_of(group / VALUE_SPLITS, thread);
  let batch = work.batch;
  let first_octet = group % VALUE_SPLITS * VALUE_WIDTH;
  let row = thread / TEAM;
  let query = min(work.first_query + row, query_count() - 1u);
  let first_quad = thread % TEAM * QUADS_EACH;
  let my_scores = row * SCORE_STRIDE + first_quad;
  let my_weights = WEIGHTS + row * WEIGHT_STRIDE + first_quad / 2u;
  // Where subgroups are smaller than the device's largest, the spare ones repeat the work of the first.
  let strip = subgroup * M % TILE_QUERIES;
  let score_strip = strip * SCORE_STRIDE;

  var keys: array<vec4u, KEY_LOADS>;
  @unroll for (var i = 0u; i < KEY_LOADS; i++) {
    keys[i] = fetch_key(batch, first_key_of(work, 0u), thread + i * THREADS);
  }
  var queries: array<Left, KEY_MATRICES>;
  for (var first = 0u; first < TILE_QUERIES; first += QUERIES_AT_ONCE) {
    for (var slot = thread; slot < QUERIES_AT_ONCE * KEY_WIDTH; slot += THREADS) {
      let octet = load_q(batch, min(work.first_query + first + slot / KEY_WIDTH, query_count() - 1u), min(slot % KEY_WIDTH, KEY_OCTETS - 1u));
      put_octet(slot + slot / KEY_WIDTH, select(vec4u(), octet, slot % KEY_WIDTH < KEY_OCTETS));
    }
    workgroupBarrier();
    if (strip - first < QUERIES_AT_ONCE) {
      @unroll for (var layer = 0u; layer < KEY_MATRICES; layer++) {
        queries[layer] = left_at((strip - first) * (KEY_WIDTH + 1u) + layer * K / 8u, KEY_WIDTH + 1u);
      }
    }
    workgroupBarrier();
  }
  @unroll for (var i = 0u; i < KEY_LOADS; i++) {
    put(0u, KEY_WIDTH, thread + i * THREADS, keys[i]);
  }
  if (thread == 0u) { raised_at = 0u; }
  workgroupBarrier();

  var sums: array<Sums, VALUE_BLOCKS * SCORE_MATRICES>;
  var reference = LOWEST;
  var total = 0.0;
  for (var turn = 0u; turn < work.turns; turn++) {
    // These values and the next keys are in flight while the weights are worked out.
    let first_key = first_key_of(work, turn);
    var values: array<vec4u, VALUE_LOADS>;
    @unroll for (var i = 0u; i < VALUE_LOADS; i++) {
      let slot = thread + i * THREADS;
      values[i] = load_v(batch, min(first_key + slot / VALUE_WIDTH, key_count() - 1u), min(first_octet + slot % VALUE_WIDTH, VALUE_OCTETS - 1u));
    }
    @unroll for (var i = 0u; i < KEY_LOADS; i++) {
      keys[i] = fetch_key(batch, first_key_of(work, turn + 1u), thread + i * THREADS);
    }

    @unroll for (var c = 0u; c < SCORE_MATRICES; c++) {
      var products = Sums();
      @unroll for (var layer = 0u; layer < KEY_MATRICES; layer++) {
        let key = right_by_column_at(c * N * (KEY_WIDTH + 1u) + layer * K / 8u, KEY_WIDTH + 1u);
        products = multiply_add(queries[layer], key, products);
      }
      put_sums(score_strip + c * N / 4u, products, SCORE_STRIDE);
    }
    workgroupBarrier();

    var scores: Scores;
    @unroll for (var i = 0u; i < QUADS_EACH; i++) {
      scores[i] = score(batch, query, min(first_key / 4u + first_quad + i, (key_count() - 1u) / 4u), quad_at(my_scores + i));
    }
    if (first_key + TILE_KEYS > key_count()) {
      @unroll for (var i = 0u; i < QUADS_EACH; i++) {
        let is_key = vec4(first_key + (first_quad + i) * 4u) + vec4(0u, 1u, 2u, 3u) < vec4(key_count());
        scores[i] = select(vec4(float_from_bits(0xff800000u)), scores[i], is_key);
      }
    }
    var tops = vec4(LOWEST);
    @unroll for (var i = 0u; i < QUADS_EACH; i++) {
      tops = max(tops, scores[i]);
    }
    let top = max(max(tops.x, tops.y), max(tops.z, tops.w));
    if (top - reference > HEADROOM) { raised_at = turn; }
    team_values[thread] = top;
    var added = put_weights(my_weights, scores, reference);
    @unroll for (var i = 0u; i < VALUE_LOADS; i++) {
      put(VALUES, VALUE_WIDTH, thread + i * THREADS, values[i]);
    }
    @unroll for (var i = 0u; i < KEY_LOADS; i++) {
      put(0u, KEY_WIDTH, thread + i * THREADS, keys[i]);
    }

    if (workgroupUniformLoad(&raised_at) == turn) {
      var raised = reference;
      for (var i = 0u; i < TEAM; i++) { raised = max(raised, team_values[row * TEAM + i]); }
      let decay = exp(reference - raised);
      reference = raised;
      total *= decay;
      added = put_weights(my_weights, scores, reference);
      if (turn > 0u) {
        @unroll for (var block = 0u; block < VALUE_BLOCKS; block++) {
          @unroll for (var c = 0u; c < SCORE_MATRICES; c++) {
            if (block * SCORE_MATRICES + c < VALUE_MATRICES) { put_sums(score_strip + c * N / 4u, sums[block * SCORE_MATRICES + c], SCORE_STRIDE); }
          }
          workgroupBarrier();
          for (var i = 0u; i < QUADS_EACH; i++) { put_quad(my_scores + i, quad_at(my_scores + i) * decay); }
          workgroupBarrier();
          @unroll for (var c = 0u; c < SCORE_MATRICES; c++) {
            if (block * SCORE_MATRICES + c < VALUE_MATRICES) { sums[block * SCORE_MATRICES + c] = sums_at(score_strip + c * N / 4u, SCORE_STRIDE); }
          }
          workgroupBarrier();
        }
      }
      workgroupBarrier();
    }
    total += added;

    @unroll for (var layer = 0u; layer < WEIGHT_MATRICES; layer++) {
      let key = layer * K;
      let weights = left_at(WEIGHTS + strip * WEIGHT_STRIDE + key / 8u, WEIGHT_STRIDE);
      @unroll for (var c = 0u; c < VALUE_MATRICES; c++) {
        let value = right_at(VALUES + key * (VALUE_WIDTH + 1u) + c * N / 8u, VALUE_WIDTH + 1u);
        sums[c] = multiply_add(weights, value, sums[c]);
      }
    }
    work.turns = turns_needed(work, turn, reference);
  }

  team_values[thread] = total;
  workgroupBarrier();
  total = 0.0;
  for (var i = 0u; i < TEAM; i++) { total += team_values[row * TEAM + i]; }
  let scale = normalizer(batch, query, reference, total);
  // The loop stays rolled, for one copy of the epilogue.
  for (var round = 0u; round < VALUE_BLOCKS; round++) {
    @unroll for (var block = 0u; block < VALUE_BLOCKS; block++) {
      @unroll for (var c = 0u; c < SCORE_MATRICES; c++) {
        if (block * SCORE_MATRICES + c < VALUE_MATRICES && round == block) { put_sums(score_strip + c * N / 4u, sums[block * SCORE_MATRICES + c], SCORE_STRIDE); }
      }
    }
    workgroupBarrier();
    for (var i = thread % TEAM; i < TILE_KEYS / 4u; i += TEAM) {
      let quad = round * TILE_KEYS / 4u + i;
      if (work.first_query + row < query_count() && quad < VALUE_WIDTH * 2u && first_octet * 2u + quad < VALUE_QUADS) {
        store(batch, query, first_octet * 2u + quad, quad_at(row * SCORE_STRIDE + i) * scale);
      }
    }
    workgroupBarrier();
  }
}

// Attention as in attention.wgsl, with both products on subgroup matrices of M x N x K (f16 operands, f32 sums). Each
// of four subgroups has M queries. The scores pass through workgroup memory, where TEAM invocations share a query.
//
// A matrix's rows cannot be scaled in place, so the sums are rescaled lazily: weights are taken relative to a
// reference score that is only raised when some score exceeds it by more than f16 weights could bear.
// Hooks: load_q, load_k, load_v, score, store (see hooks.h).

const TILE_QUERIES = 4u * M;
const TILE_KEYS = 32u;
const TEAM = THREADS / TILE_QUERIES;
const HEADROOM = 8.0;
const LOWEST = -0x1.fffffep+127f;
// In quads. A chunk is 32 columns; rows are padded against bank conflicts.
const CHUNK = 8u;
const SCORE_STRIDE = CHUNK + 2u;
const KEY_WIDTH = KEY_MATRICES * K / 4u;
const VALUE_WIDTH = VALUE_MATRICES * N / 4u;

alias Left = subgroup_matrix_left<f16, K, M>;
alias Right = subgroup_matrix_right<f16, N, K>;
alias Sums = subgroup_matrix_result<f32, N, M>;

// One variable, so that every tile is as well aligned as matrix loads need.
struct Tiles {
  // The scores, and at other times a chunk of the sums.
  scores: array<vec4f, TILE_QUERIES * SCORE_STRIDE>,
  // The weights, and at first a chunk of the queries.
  weights: array<vec4h, TILE_QUERIES * SCORE_STRIDE>,
  keys: array<vec4h, TILE_KEYS * (KEY_WIDTH + 2u)>,
  values: array<vec4h, TILE_KEYS * (VALUE_WIDTH + 2u)>,
  team_parts: array<f32, THREADS>,
  // The first key of the latest tile that needs a higher reference.
  raised_at: u32,
}

var<workgroup> tiles: Tiles;

// Keys past the end repeat the last, and get no weight.
fn fetch_key(batch: u32, first_key: u32, slot: u32) -> vec4h {
  let key = load_k(batch, min(first_key + slot / KEY_WIDTH, key_count() - 1u), min(slot % KEY_WIDTH, KEY_QUADS - 1u));
  return select(vec4h(), vec4h(key), slot % KEY_WIDTH < KEY_QUADS);
}

fn fetch_value(batch: u32, first_key: u32, slot: u32) -> vec4h {
  return vec4h(load_v(batch, min(first_key + slot / VALUE_WIDTH, key_count() - 1u), min(slot % VALUE_WIDTH, VALUE_QUADS - 1u)));
}

fn run(group: u32, thread: u32, subgroup: u32) {
  let batch = group / query_tiles();
  let row = thread / TEAM;
  let member = thread % TEAM;
  let query = min(group % query_tiles() * TILE_QUERIES + row, query_count() - 1u);
  // This invocation's quads of a chunk are mine, mine + TEAM, ...
  let mine = row * SCORE_STRIDE + member;
  // Where subgroups are smaller than the device's largest, the spare ones repeat the work of the first four.
  let strip = subgroup % 4u * M * SCORE_STRIDE;

  var next_keys: array<vec4h, KEY_LOADS>;
  var next_values: array<vec4h, VALUE_LOADS>;
  for (var i = 0u; i < KEY_LOADS; i++) {
    next_keys[i] = fetch_key(batch, 0u, thread + i * THREADS);
  }
  for (var i = 0u; i < VALUE_LOADS; i++) {
    next_values[i] = fetch_value(batch, 0u, thread + i * THREADS);
  }

  if (thread == 0u) { tiles.raised_at = 0u; }
  var queries: array<Left, KEY_CHUNKS * CHUNK_STEPS>;
  for (var chunk = 0u; chunk < KEY_CHUNKS; chunk++) {
    for (var i = 0u; i < QUADS_EACH; i++) {
      let quad = chunk * CHUNK + member + i * TEAM;
      tiles.weights[mine + i * TEAM] = select(vec4h(), vec4h(load_q(batch, query, min(quad, KEY_QUADS - 1u))), quad < KEY_QUADS);
    }
    workgroupBarrier();
    for (var step = 0u; step < CHUNK_STEPS; step++) {
      queries[chunk * CHUNK_STEPS + step] = subgroupMatrixLoad<Left, row_major>(&tiles.weights, strip + step * K / 4u, SCORE_STRIDE);
    }
    workgroupBarrier();
  }

  var sums: array<Sums, VALUE_CHUNKS * CHUNK_MATRICES>;
  var reference = LOWEST;
  var total = 0.0;
  for (var first_key = 0u; first_key < key_count(); first_key += TILE_KEYS) {
    for (var i = 0u; i < KEY_LOADS; i++) {
      let slot = thread + i * THREADS;
      if (slot < TILE_KEYS * KEY_WIDTH) { tiles.keys[slot + slot / KEY_WIDTH * 2u] = next_keys[i]; }
    }
    for (var i = 0u; i < VALUE_LOADS; i++) {
      let slot = thread + i * THREADS;
      if (slot < TILE_KEYS * VALUE_WIDTH) { tiles.values[slot + slot / VALUE_WIDTH * 2u] = next_values[i]; }
    }
    workgroupBarrier();
    for (var i = 0u; i < KEY_LOADS; i++) {
      next_keys[i] = fetch_key(batch, first_key + TILE_KEYS, thread + i * THREADS);
    }
    for (var i = 0u; i < VALUE_LOADS; i++) {
      next_values[i] = fetch_value(batch, first_key + TILE_KEYS, thread + i * THREADS);
    }

    for (var c = 0u; c < CHUNK_MATRICES; c++) {
      var products = Sums();
      for (var step = 0u; step < KEY_MATRICES; step++) {
        let keys = subgroupMatrixLoad<Right, col_major>(&tiles.keys, c * N * (KEY_WIDTH + 2u) + step * K / 4u, KEY_WIDTH + 2u);
        products = subgroupMatrixMultiplyAccumulate(queries[step], keys, products);
      }
      subgroupMatrixStore<row_major>(&tiles.scores, strip + c * N / 4u, products, SCORE_STRIDE);
    }
    workgroupBarrier();

    var scores: array<vec4f, QUADS_EACH>;
    var tops = vec4(LOWEST);
    for (var i = 0u; i < QUADS_EACH; i++) {
      scores[i] = score(batch, query, min(first_key / 4u + member + i * TEAM, (key_count() - 1u) / 4u), tiles.scores[mine + i * TEAM]);
      if (first_key + TILE_KEYS > key_count()) {
        let is_key = vec4(first_key + (member + i * TEAM) * 4u) + vec4(0u, 1u, 2u, 3u) < vec4(key_count());
        scores[i] = select(vec4(float_from_bits(0xff800000u)), scores[i], is_key);
      }
      tops = max(tops, scores[i]);
    }
    let top = max(max(tops.x, tops.y), max(tops.z, tops.w));
    if (top - reference > HEADROOM) { tiles.raised_at = first_key; }
    tiles.team_parts[thread] = top;

    if (workgroupUniformLoad(&tiles.raised_at) == first_key) {
      var raised = reference;
      for (var i = 0u; i != TEAM; i++) { raised = max(raised, tiles.team_parts[row * TEAM + i]); }
      let decay = exp(reference - raised);
      reference = raised;
      total *= decay;
      if (first_key > 0u) {
        for (var chunk = 0u; chunk < VALUE_CHUNKS; chunk++) {
          for (var c = 0u; c < CHUNK_MATRICES; c++) {
            subgroupMatrixStore<row_major>(&tiles.scores, strip + c * N / 4u, sums[chunk * CHUNK_MATRICES + c], SCORE_STRIDE);
          }
          workgroupBarrier();
          for (var i = 0u; i < QUADS_EACH; i++) {
            tiles.scores[mine + i * TEAM] *= decay;
          }
          workgroupBarrier();
          for (var c = 0u; c < CHUNK_MATRICES; c++) {
            sums[chunk * CHUNK_MATRICES + c] = subgroupMatrixLoad<Sums, row_major>(&tiles.scores, strip + c * N / 4u, SCORE_STRIDE);
          }
          workgroupBarrier();
        }
      }
    }

    for (var i = 0u; i < QUADS_EACH; i++) {
      let weights = exp(scores[i] - reference);
      total += weights.x + weights.y + weights.z + weights.w;
      tiles.weights[mine + i * TEAM] = vec4h(weights);
    }
    workgroupBarrier();
    for (var step = 0u; step < CHUNK_STEPS; step++) {
      let weights = subgroupMatrixLoad<Left, row_major>(&tiles.weights, strip + step * K / 4u, SCORE_STRIDE);
      for (var c = 0u; c < VALUE_MATRICES; c++) {
        let values = subgroupMatrixLoad<Right, row_major>(&tiles.values, step * K * (VALUE_WIDTH + 2u) + c * N / 4u, VALUE_WIDTH + 2u);
        sums[c] = subgroupMatrixMultiplyAccumulate(weights, values, sums[c]);
      }
    }
    workgroupBarrier();
  }

  tiles.team_parts[thread] = total;
  workgroupBarrier();
  total = 0.0;
  for (var i = 0u; i != TEAM; i++) { total += tiles.team_parts[row * TEAM + i]; }
  let scale = select(1.0 / total, 0.0, MASKED_ROWS_ARE_ZERO != 0u && total == 0.0);
  for (var chunk = 0u; chunk < VALUE_CHUNKS; chunk++) {
    for (var c = 0u; c < CHUNK_MATRICES; c++) {
      subgroupMatrixStore<row_major>(&tiles.scores, strip + c * N / 4u, sums[chunk * CHUNK_MATRICES + c], SCORE_STRIDE);
    }
    workgroupBarrier();
    for (var i = 0u; i != QUADS_EACH; i++) {
      let quad = chunk * CHUNK + member + i * TEAM;
      if (group % query_tiles() * TILE_QUERIES + row < query_count() && quad < VALUE_QUADS) { store(batch, query, quad, tiles.scores[mine + i * TEAM] * scale); }
    }
    workgroupBarrier();
  }
}

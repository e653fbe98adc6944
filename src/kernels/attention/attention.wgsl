// softmax(score(Q K^T)) V by an online softmax. A workgroup takes a tile of queries through the keys, 32 at a
// time, and rescales its sums whenever a row's largest score grows. ACROSS invocations share ROWS_EACH queries: each
// has four of the keys, and every ACROSS-th quad of the result.
// Hooks: load_q, load_k, load_v, score, store (see hooks.h), and those of attention_keys.wgsl.

const THREADS = ACROSS * DOWN;
const TILE_QUERIES = DOWN * ROWS_EACH;
const TILE_KEYS = ACROSS * 4u;
// Padded against bank conflicts.
const QUERY_STRIDE = ACROSS + 1u;
const KEY_STRIDE = TILE_KEYS + 1u;

// ACROSS quads of each query, and later its weights for the keys.
var<workgroup> query_tile: array<vec4f, TILE_QUERIES * QUERY_STRIDE>;
// ACROSS quads of each key, and later of each value.
var<workgroup> key_tile: array<vec4f, ACROSS * KEY_STRIDE>;
var<workgroup> row_values: array<f32, TILE_QUERIES * ACROSS>;

fn run(group: u32, thread: u32) {
  var work = work_of(group, thread);
  let batch = work.batch;
  let first_query = work.first_query;
  let x = grid_x(thread, ACROSS);
  let y = grid_y(thread, ACROSS);
  // For filling the tiles, neighbours take neighbouring quads.
  let along = thread % ACROSS;
  let line = thread / ACROSS;

  // Queries and keys past the end repeat the last. Such queries are never stored, and such keys get no weight.
  var queries: array<u32, ROWS_EACH>;
  var largest: array<f32, ROWS_EACH>;
  var totals: array<f32, ROWS_EACH>;
  var sums: array<vec4f, ROWS_EACH * VALUE_STEPS>;
  @unroll for (var r = 0u; r < ROWS_EACH; r++) {
    queries[r] = min(first_query + r * DOWN + y, query_count() - 1u);
    largest[r] = LOWEST;
  }

  for (var turn = 0u; turn < work.turns; turn++) {
    let first_key = first_key_of(work, turn);
    var scores = array<vec4f, ROWS_EACH>();
    for (var first_quad = 0u; first_quad < KEY_QUADS; first_quad += ACROSS) {
      let quad = min(first_quad + along, KEY_QUADS - 1u);
      let is_inside = KEY_QUADS % ACROSS == 0u || first_quad + along < KEY_QUADS;
      @unroll for (var r = 0u; r < ROWS_EACH; r++) {
        query_tile[(r * DOWN + line) * QUERY_STRIDE + along] = select(vec4f(), load_q(batch, min(first_query + r * DOWN + line, query_count() - 1u), quad), is_inside);
      }
      @unroll for (var i = 0u; i < KEY_LOADS; i++) {
        let key = i * DOWN + line;
        key_tile[along * KEY_STRIDE + key % 4u * ACROSS + key / 4u] = select(vec4f(), load_k(batch, min(first_key + key, key_count() - 1u), quad), is_inside);
      }
      workgroupBarrier();
      @unroll for (var d = 0u; d < ACROSS; d++) {
        if (KEY_QUADS % ACROSS == 0u || d < KEY_QUADS % ACROSS || first_quad + d < KEY_QUADS) {
          let at = d * KEY_STRIDE + x;
          let keys = transpose(mat4x4f(key_tile[at], key_tile[at + ACROSS], key_tile[at + 2u * ACROSS], key_tile[at + 3u * ACROSS]));
          @unroll for (var r = 0u; r < ROWS_EACH; r++) {
            let q = query_tile[(r * DOWN + y) * QUERY_STRIDE + d];
            scores[r] = scores[r] + q.x * keys[0] + q.y * keys[1] + q.z * keys[2] + q.w * keys[3];
          }
        }
      }
      workgroupBarrier();
    }

    let is_key = vec4(first_key + x * 4u) + vec4(0u, 1u, 2u, 3u) < vec4(key_count());
    let key_quad = min(first_key / 4u + x, (key_count() - 1u) / 4u);
    @unroll for (var r = 0u; r < ROWS_EACH; r++) {
      let s = select(vec4(LOWEST), score(batch, queries[r], key_quad, scores[r]), is_key);
      scores[r] = s;
      row_values[(r * DOWN + y) * ACROSS + x] = max(max(s.x, s.y), max(s.z, s.w));
    }
    workgroupBarrier();
    @unroll for (var r = 0u; r < ROWS_EACH; r++) {
      var top = largest[r];
      @unroll for (var i = 0u; i < ACROSS; i++) {
        top = max(top, row_values[(r * DOWN + y) * ACROSS + i]);
      }
      let weights = select(vec4f(), exp(scores[r] - top), is_key);
      let decay = exp(largest[r] - top);
      largest[r] = top;
      totals[r] = totals[r] * decay + weights.x + weights.y + weights.z + weights.w;
      @unroll for (var step = 0u; step < VALUE_STEPS; step++) {
        sums[r * VALUE_STEPS + step] *= decay;
      }
      query_tile[(r * DOWN + y) * QUERY_STRIDE + x] = weights;
    }

    @unroll for (var step = 0u; step < VALUE_STEPS; step++) {
      @unroll for (var i = 0u; i < KEY_LOADS; i++) {
        let key = i * DOWN + line;
        key_tile[key * ACROSS + along] = load_v(batch, min(first_key + key, key_count() - 1u), min(step * ACROSS + along, VALUE_QUADS - 1u));
      }
      workgroupBarrier();
      @unroll for (var j = 0u; j < ACROSS; j++) {
        let at = j * 4u * ACROSS + x;
        let values = mat4x4f(key_tile[at], key_tile[at + ACROSS], key_tile[at + 2u * ACROSS], key_tile[at + 3u * ACROSS]);
        @unroll for (var r = 0u; r < ROWS_EACH; r++) {
          let w = query_tile[(r * DOWN + y) * QUERY_STRIDE + j];
          sums[r * VALUE_STEPS + step] = sums[r * VALUE_STEPS + step] + w.x * values[0] + w.y * values[1] + w.z * values[2] + w.w * values[3];
        }
      }
      workgroupBarrier();
    }

    var least = largest[0];
    @unroll for (var r = 0u; r < ROWS_EACH; r++) {
      least = min(least, largest[r]);
    }
    work.turns = turns_needed(work, turn, least);
  }

  @unroll for (var r = 0u; r < ROWS_EACH; r++) {
    row_values[(r * DOWN + y) * ACROSS + x] = totals[r];
  }
  workgroupBarrier();
  @unroll for (var r = 0u; r < ROWS_EACH; r++) {
    var total = 0.0;
    @unroll for (var i = 0u; i < ACROSS; i++) {
      total += row_values[(r * DOWN + y) * ACROSS + i];
    }
    let scale = normalizer(batch, queries[r], largest[r], total);
    @unroll for (var step = 0u; step < VALUE_STEPS; step++) {
      let quad = step * ACROSS + x;
      if (first_query + r * DOWN + y < query_count() && quad < VALUE_QUADS) { store(batch, queries[r], quad, sums[r * VALUE_STEPS + step] * scale); }
    }
  }
}

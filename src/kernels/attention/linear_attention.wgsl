// Linear attention, a token at a time. A workgroup keeps QUADS column quads of one state in registers. A TEAM shares each
// quad, and each member has KEY_STEPS x 4 of its rows. Tokens come in chunks of TOKENS, so that the loads before a chunk
// and the sums after it stay out of the chain from one token to the next.
// Hooks: load_q, load_k, load_v, load_decay, load_beta, load_state, store_result, store_state (see hooks.h),
// sum_rows (see row_sums.h).

const THREADS = TEAM * QUADS;
const WIDTH = KEY_STEPS * TEAM;

// Zeros past the key's end.
var<workgroup> queries: array<vec4f, TOKENS * WIDTH>;
var<workgroup> keys: array<vec4f, TOKENS * WIDTH>;
var<workgroup> decays: array<vec4f, TOKENS * WIDTH>;
var<workgroup> values: array<vec4f, TOKENS * QUADS>;
var<workgroup> betas: array<f32, TOKENS * QUADS>;
// Each member's share of what the state holds for a key, in two halves that take turns, and for each query.
var<workgroup> recalled: array<vec4f, min(TOKENS, 2u) * THREADS>;
var<workgroup> answers: array<vec4f, TOKENS * THREADS>;

// Tokens past the end repeat the last, and are not visited.
fn load_chunk(batch: u32, first_token: u32, quad: u32, thread: u32) {
  for (var turn = 0u; turn < KEY_LOADS; turn++) {
    let slot = turn * THREADS + thread;
    let token = min(first_token + slot / WIDTH, token_count() - 1u);
    let at = min(slot % WIDTH, KEY_QUADS - 1u);
    let query = select(vec4f(), load_q(batch, token, at), at == slot % WIDTH);
    let key = select(vec4f(), load_k(batch, token, at), at == slot % WIDTH);
    let decay = load_decay(batch, token, at);
    if (TOKENS * WIDTH % THREADS == 0u || slot < TOKENS * WIDTH) {
      queries[slot] = query;
      keys[slot] = key;
      decays[slot] = decay;
    }
  }
  if (thread < TOKENS * QUADS) {
    let token = min(first_token + thread / QUADS, token_count() - 1u);
    values[thread] = load_v(batch, token, quad);
    betas[thread] = load_beta(batch, token, 0u).x;
  }
}

fn run(group: u32, thread: u32) {
  let batch = group / COLUMN_TILES;
  let member = thread / QUADS;
  let column = thread % QUADS;
  // Quads past the end repeat the last, and store nothing. Rows past the end are zeros.
  let wanted = group % COLUMN_TILES * QUADS + column;
  let quad = min(wanted, VALUE_QUADS - 1u);

  var state: array<vec4f, KEY_STEPS * 4u>;
  @unroll for (var step = 0u; step < KEY_STEPS; step++) {
    @unroll for (var i = 0u; i < 4u; i++) {
      let row = (step * TEAM + member) * 4u + i;
      state[step * 4u + i] = select(vec4f(), load_state(batch, min(row, KEY_SIZE - 1u), quad), row < KEY_SIZE);
    }
  }

  sum_rows(batch, thread);
  for (var first = 0u; first < token_count(); first += TOKENS) {
    load_chunk(batch, first, quad, thread);
    workgroupBarrier();
    let count = min(TOKENS, token_count() - first);
    for (var token = 0u; token < count; token++) {
      let mine = token * WIDTH + member;
      var key: array<vec4f, KEY_STEPS>;
      var sum = vec4f();
      @unroll for (var step = 0u; step < KEY_STEPS; step++) {
        key[step] = keys[mine + step * TEAM];
        let decay = decays[mine + step * TEAM];
        @unroll for (var i = 0u; i < 4u; i++) {
          state[step * 4u + i] *= decay[i];
          sum += key[step][i] * state[step * 4u + i];
        }
      }
      var update = values[token * QUADS + column];
      if (CORRECTS != 0u) {
        recalled[token % 2u * THREADS + thread] = sum;
        workgroupBarrier();
        @unroll for (var other = 0u; other < TEAM; other++) {
          update -= recalled[token % 2u * THREADS + other * QUADS + column];
        }
      }
      update *= betas[token * QUADS + column];
      sum = vec4f();
      @unroll for (var step = 0u; step < KEY_STEPS; step++) {
        let query = queries[mine + step * TEAM];
        @unroll for (var i = 0u; i < 4u; i++) {
          state[step * 4u + i] += key[step][i] * update;
          sum += query[i] * state[step * 4u + i];
        }
      }
      answers[token * THREADS + thread] = sum;
    }
    workgroupBarrier();
    // Each member adds up one token's answer.
    if (member < count && wanted == quad) {
      var sum = vec4f();
      @unroll for (var other = 0u; other < TEAM; other++) {
        sum += answers[member * THREADS + other * QUADS + column];
      }
      store_result(batch, first + member, quad, sum);
    }
  }

  @unroll for (var step = 0u; step < KEY_STEPS; step++) {
    @unroll for (var i = 0u; i < 4u; i++) {
      let row = (step * TEAM + member) * 4u + i;
      if (row < KEY_SIZE && wanted == quad) { store_state(batch, row, quad, state[step * 4u + i]); }
    }
  }
}

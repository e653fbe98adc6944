// Linear attention, a token at a time. A workgroup keeps QUADS column quads of one state in registers. A TEAM shares each
// quad, and each member has KEY_STEPS x 4 of its rows.
// Hooks: load_q, load_k, load_v, load_decay, load_beta, load_state, store_result, store_state (see hooks.h).

// Each member's share of what the state holds for the key, and for the query.
var<workgroup> recalled: array<vec4f, TEAM * QUADS>;
var<workgroup> answers: array<vec4f, TEAM * QUADS>;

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

  var next_queries = array<vec4f, KEY_STEPS>();
  var next_keys = array<vec4f, KEY_STEPS>();
  var next_decays = array<vec4f, KEY_STEPS>();
  var next_value = vec4f();
  var next_beta = 0.0;
  // Each turn loads one token, and computes the one before while those loads are in flight.
  for (var turn = 0u; turn <= token_count(); turn++) {
    let queries = next_queries;
    let keys = next_keys;
    let decays = next_decays;
    let beta = next_beta;
    var update = next_value;
    if (turn < token_count()) {
      @unroll for (var step = 0u; step < KEY_STEPS; step++) {
        let at = min(step * TEAM + member, KEY_QUADS - 1u);
        let is_inside = step * TEAM + member < KEY_QUADS;
        next_queries[step] = select(vec4f(), load_q(batch, turn, at), is_inside);
        next_keys[step] = select(vec4f(), load_k(batch, turn, at), is_inside);
        next_decays[step] = load_decay(batch, turn, at);
      }
      next_value = load_v(batch, turn, quad);
      next_beta = load_beta(batch, turn, 0u).x;
    }

    if (turn != 0u) {
      var sum = vec4f();
      @unroll for (var step = 0u; step < KEY_STEPS; step++) {
        @unroll for (var i = 0u; i < 4u; i++) {
          state[step * 4u + i] *= decays[step][i];
          sum += keys[step][i] * state[step * 4u + i];
        }
      }
      recalled[thread] = sum;
      workgroupBarrier();
      if (CORRECTS != 0u) {
        @unroll for (var other = 0u; other < TEAM; other++) {
          update -= recalled[other * QUADS + column];
        }
      }
      update *= beta;
      sum = vec4f();
      @unroll for (var step = 0u; step < KEY_STEPS; step++) {
        @unroll for (var i = 0u; i < 4u; i++) {
          state[step * 4u + i] += keys[step][i] * update;
          sum += queries[step][i] * state[step * 4u + i];
        }
      }
      answers[thread] = sum;
      workgroupBarrier();
      if (member == 0u && wanted == quad) {
        sum = vec4f();
        @unroll for (var other = 0u; other < TEAM; other++) {
          sum += answers[other * QUADS + column];
        }
        store_result(batch, turn - 1u, quad, sum);
      }
    }
  }

  @unroll for (var step = 0u; step < KEY_STEPS; step++) {
    @unroll for (var i = 0u; i < 4u; i++) {
      let row = (step * TEAM + member) * 4u + i;
      if (row < KEY_SIZE && wanted == quad) { store_state(batch, row, quad, state[step * 4u + i]); }
    }
  }
}

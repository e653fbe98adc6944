// The steps of one sequence in one workgroup. Each invocation keeps the states of EACH units in registers. Every step of
// every sequence has a group number, and a sequence is a chain (see program.h), so a dispatch may start at any step.
// Hooks: drive, weights, initial, extra, store and earlier, which take the axes in ir/recurrent.h; the activations gate,
// candidate and output.

// The hidden state that the gates are fed.
var<workgroup> fed: array<f32, UNITS>;

// The kinds are those of ir::Activation.
fn activate(kind: u32, alpha: f32, beta: f32, x: f32) -> f32 {
  switch (kind) {
    case 0u: { return max(x, 0.0); }
    case 1u: { return real_tanh(x); }
    case 2u: { return 1.0 / (1.0 + exp(min(-x, 80.0))); }
    case 3u: { return alpha * x + beta; }
    case 4u: { return select(alpha * x, x, x >= 0.0); }
    case 5u: { return select(0.0, x, x > alpha); }
    case 6u: { return alpha * real_tanh(beta * x); }
    case 7u: { return clamp(alpha * x + beta, 0.0, 1.0); }
    case 8u: { return select(alpha * (exp(min(x, 0.0)) - 1.0), x, x >= 0.0); }
    case 9u: { return x / (1.0 + abs(x)); }
    default: { return max(x, 0.0) + real_log(1.0 + exp(-abs(x))); }
  }
}

// What `fed` adds to each of a unit's gates.
fn feedback(layer: u32, unit: u32) -> vec4f {
  var sum = vec4f();
  for (var k = 0u; k < UNITS; k++) { sum += fed[k] * weights(layer, k, unit); }
  return sum;
}

// The hidden state and the cell state after a step. `inputs` and `sums` are the gates' drive and feedback.
fn advance(layer: u32, unit: u32, state: vec2f, inputs: vec4f, sums: vec4f) -> vec2f {
  let totals = inputs + sums;
  if (GATES == 1u) { return vec2f(gate(totals.x), 0.0); }
  if (GATES == 3u) {
    let late_reset = select(gate(totals.y), 1.0, RESETS_FIRST == 1u);
    let fresh = candidate(inputs.z + late_reset * (sums.z + extra(layer, 0u, unit)));
    let keep = gate(totals.x);
    return vec2f((1.0 - keep) * fresh + keep * state.x, 0.0);
  }
  let admit = gate(totals.x + extra(layer, 0u, unit) * state.y);
  let keep = select(gate(totals.z + extra(layer, 2u, unit) * state.y), 1.0 - admit, IS_COUPLED == 1u);
  let memory = keep * state.y + admit * candidate(totals.w);
  return vec2f(gate(totals.y + extra(layer, 1u, unit) * memory) * output(memory), memory);
}

fn state_before(layer: u32, time: u32, row: u32, state: u32, unit: u32) -> f32 {
  if (time == 0u) { return initial(layer, row, state, unit); }
  return earlier(layer, time - 1u, row, state, unit);
}

fn run(group: u32, thread: u32) {
  // A dispatch of several lines may have a few workgroups too many.
  if (group - sizes[0].x >= sequence_count()) { return; }
  let sequence = group % sequence_count();
  let first_time = group / sequence_count();
  let end_time = (sizes[0].y - 1u - sequence) / sequence_count() + 1u;
  let layer = sequence / batch_size();
  let row = sequence % batch_size();
  // Units past the end repeat the last one, and write nothing.
  var units: array<u32, EACH>;
  var is_own: array<bool, EACH>;
  var states: array<vec2f, EACH>;
  @unroll for (var e = 0u; e < EACH; e++) {
    is_own[e] = e * THREADS + thread < UNITS;
    units[e] = min(e * THREADS + thread, UNITS - 1u);
    states[e] = vec2f(state_before(layer, first_time, row, 0u, units[e]), state_before(layer, first_time, row, STATES - 1u, units[e]));
  }

  for (var time = first_time; time < end_time; time += 1u) {
    var inputs: array<vec4f, EACH>;
    var sums: array<vec4f, EACH>;
    @unroll for (var e = 0u; e < EACH; e++) {
      if (is_own[e]) { fed[units[e]] = states[e].x; }
      @unroll for (var g = 0u; g < GATES; g++) {
        inputs[e][g] = drive(layer, time, row, g, units[e]);
      }
    }
    workgroupBarrier();
    @unroll for (var e = 0u; e < EACH; e++) {
      sums[e] = feedback(layer, units[e]);
    }
    workgroupBarrier();

    if (RESETS_FIRST == 1u) {
      @unroll for (var e = 0u; e < EACH; e++) {
        if (is_own[e]) { fed[units[e]] = states[e].x * gate(inputs[e].y + sums[e].y); }
      }
      workgroupBarrier();
      @unroll for (var e = 0u; e < EACH; e++) {
        sums[e].z = feedback(layer, units[e]).z;
      }
      workgroupBarrier();
    }

    @unroll for (var e = 0u; e < EACH; e++) {
      states[e] = advance(layer, units[e], states[e], inputs[e], sums[e]);
      @unroll for (var s = 0u; s < STATES; s++) {
        if (is_own[e]) { store(layer, time, row, s, units[e], states[e][s]); }
      }
    }
  }
}

// Drives a decoder as transformers.js does, through a package with ONNX Runtime's JavaScript API: the cache stays on the
// GPU, and the logits come back at each step. Takes a JSON request; prints a JSON result.
const host = await import(globalThis.document ? './page-host.mjs' : './node-host.mjs');
const { request } = host;
const { Tensor } = host.runtime;
const arrayTypes = { float32: Float32Array, float16: globalThis.Float16Array ?? Uint16Array };
const opened = performance.now();
const session = await host.createSession({
  executionProviders: ['webgpu'],
  logSeverityLevel: 3,
  preferredOutputLocation: Object.fromEntries(request.state.map(({ output }) => [output, request.cache])),
});
const loadMs = performance.now() - opened;

const count = (dims) => dims.reduce((a, b) => a * b);
const rows = (values, outer = [1]) =>
  new Tensor('int64', BigInt64Array.from(Array(count(outer)).fill(values).flat(), BigInt), [...outer, values.length]);
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

function feedsFor(start, end, earlier, tokens = request.tokens) {
  const positions = Array.from({ length: end - start }, (_, i) => start + i);
  const feeds = {
    input_ids: rows(tokens.slice(start, end)),
    attention_mask: new Tensor('int64', new BigInt64Array(end).fill(1n), [1, end]),
  };
  if (request.positions) feeds.position_ids = rows(positions, request.positions);
  for (const { input, output, type, dims } of request.state)
    feeds[input] = earlier?.[output] ?? new Tensor(type, new arrayTypes[type](count(dims)), dims);
  return feeds;
}

function dispose(outputs = {}) {
  for (const tensor of Object.values(outputs)) if (tensor.location === 'gpu-buffer') tensor.dispose();
}

/** Gives the time of each step, and the last token's logits after the first step and the last. */
async function generate(prompt) {
  const times = [];
  const logits = [];
  let outputs;
  for (let end = prompt; end <= prompt + request.steps; end++) {
    const earlier = outputs;
    const feeds = feedsFor(earlier ? end - 1 : 0, end, earlier);
    const start = performance.now();
    outputs = await session.run(feeds);
    dispose(earlier);
    times.push(performance.now() - start);
    logits[earlier ? 1 : 0] = outputs.logits.data.slice(-outputs.logits.dims.at(-1));
  }
  dispose(outputs);
  return { times, logits };
}

function fromHalf(bits) {
  const [sign, exponent, fraction] = [bits >> 15 ? -1 : 1, (bits >> 10) & 31, (bits & 1023) / 1024];
  return sign * (exponent === 0 ? fraction : 1 + fraction) * 2 ** (Math.max(exponent, 1) - 15);
}

/** Times Weft's own loop. `shortfall` is how far its tokens lie below the likeliest of `run`, in spreads of the logits. */
async function timeGenerate(prompt) {
  const tokens = request.tokens.slice(0, prompt);
  const times = [];
  while (times.length <= request.rounds) {
    tokens.length = prompt;
    const generation = session.generate(tokens, { maxNewTokens: 2 * request.steps + 1 });
    let start;
    for await (const token of generation) if (tokens.push(token) === prompt + 1) start = performance.now();
    times.push((performance.now() - start) / (2 * request.steps));
    await generation.dispose();
  }
  let outputs;
  let shortfall = 0;
  for (let end = prompt; end < tokens.length; end++) {
    const earlier = outputs;
    outputs = await session.run(feedsFor(earlier ? end - 1 : 0, end, earlier, tokens));
    dispose(earlier);
    const { buffer, byteOffset, length } = outputs.logits.data.slice(-outputs.logits.dims.at(-1));
    const logits = Array.from(new Uint16Array(buffer, byteOffset, length), fromHalf);
    const spread = Math.sqrt(logits.reduce((sum, logit) => sum + logit * logit, 0) / length);
    shortfall = Math.max(shortfall, (logits.reduce((a, b) => Math.max(a, b)) - logits[tokens[end]]) / spread);
  }
  dispose(outputs);
  return { generate_ms: median(times.slice(1)), shortfall };
}

const results = [];
for (const prompt of request.prompts) {
  const [firstMs] = (await generate(prompt)).times;
  // Over the next few rounds, Weft makes a plan for this size and fits its submissions to the GPU.
  for (let round = 0; round < (session.stats ? 4 : 1); round++) await generate(prompt);
  const rounds = [];
  while (rounds.length < request.rounds) rounds.push(await generate(prompt));
  const file = `${request.logits}.${prompt}`;
  await host.write(file, new Uint8Array(await new Blob(rounds.at(-1).logits).arrayBuffer()));
  results.push({
    prompt,
    ...(results.length === 0 && { load_ms: loadMs, first_run_ms: firstMs }),
    prefill_ms: median(rounds.map(({ times }) => times[0])),
    decode_ms: median(rounds.flatMap(({ times }) => times.slice(1))),
    host_mib: host.hostMebibytes(),
    stats: session.stats?.(),
    logits: file,
    ...(session.generate ? await timeGenerate(prompt) : {}),
  });
}
await host.finish(results);

// Drives a decoder as transformers.js does, through a package with ONNX Runtime's JavaScript API: the cache stays on the
// GPU, and the logits come back at each step. Takes a JSON request; prints a JSON result.
const host = await import(globalThis.document ? './page-host.mjs' : './node-host.mjs');
const { request } = host;
const { Tensor } = host.runtime;
const caches = Array.from({ length: request.layers }, (_, i) => [`${i}.key`, `${i}.value`]).flat();
const opened = performance.now();
const session = await host.createSession({
  executionProviders: ['webgpu'],
  logSeverityLevel: 3,
  preferredOutputLocation: Object.fromEntries(caches.map((name) => [`present.${name}`, request.cache])),
});
const loadMs = performance.now() - opened;

const row = (values) => new Tensor('int64', BigInt64Array.from(values, BigInt), [1, values.length]);
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

function feedsFor(start, end, earlier, tokens = request.tokens) {
  const positions = Array.from({ length: end - start }, (_, i) => start + i);
  const feeds = {
    input_ids: row(tokens.slice(start, end)),
    attention_mask: new Tensor('int64', new BigInt64Array(end).fill(1n), [1, end]),
  };
  if (session.inputNames.includes('position_ids')) feeds.position_ids = row(positions);
  const empty = () => new Tensor('float16', new Uint16Array(0), [1, request.key_heads, 0, request.head_size]);
  for (const name of caches) feeds[`past_key_values.${name}`] = earlier?.[`present.${name}`] ?? empty();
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

/** Times Weft's own loop, and checks its tokens against greedy steps through `run`. */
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
  let agrees = true;
  for (let end = prompt; end < tokens.length; end++) {
    const earlier = outputs;
    outputs = await session.run(feedsFor(earlier ? end - 1 : 0, end, earlier, tokens));
    dispose(earlier);
    const { buffer, byteOffset, length } = outputs.logits.data.slice(-outputs.logits.dims.at(-1));
    // Positive halves are ordered as their bits are.
    const bits = new Int16Array(buffer, byteOffset, length);
    agrees &&= bits.every((other) => other <= bits[tokens[end]]);
  }
  dispose(outputs);
  return { generate_ms: median(times.slice(1)), generate_agrees: agrees };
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

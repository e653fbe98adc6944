// Assesses one model, then really loads and times it in the same process. Takes a JSON request; prints a JSON result.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';

const request = JSON.parse(process.argv[2]);
const { assess, InferenceSession, Tensor } = createRequire(import.meta.url)(request.package);
const arrayTypes = { float32: Float32Array, float16: Uint16Array, int64: BigInt64Array };
const median = (times) => times.sort((a, b) => a - b)[times.length >> 1];

async function timed(action) {
  const start = performance.now();
  await action();
  return performance.now() - start;
}

function readInput({ name, type, dims, file, offset }) {
  return [
    name,
    new Tensor(type, new arrayTypes[type](new Uint8Array(readFileSync(file).subarray(offset)).buffer), dims),
  ];
}

async function timeRuns(inputs) {
  const session = await InferenceSession.create(request.model);
  const times = [];
  for (let end = Infinity; times.length < 4 || performance.now() < end; ) {
    times.push(await timed(() => session.run(inputs)));
    if (times.length === 1) end = performance.now() + 1000 * request.seconds;
  }
  return { runMs: median(times.slice(1)), ...session.stats() };
}

async function timeGeneration({ tokens, context }) {
  const presents = request.caches.map(({ name }) => name.replace('past_key_values', 'present'));
  const preferredOutputLocation = Object.fromEntries(presents.map((name) => [name, 'gpu-buffer']));
  const session = await InferenceSession.create(request.model, { preferredOutputLocation });
  const integers = (length, value) => new Tensor('int64', BigInt64Array.from({ length }, value), [1, length]);
  const empty = request.caches.map(({ type, dims }) => new Tensor(type, new arrayTypes[type](0), dims));
  let cache = empty;
  const step = async (count, past) => {
    const feeds = Object.fromEntries(request.caches.map(({ name }, i) => [name, past === 0 ? empty[i] : cache[i]]));
    feeds.input_ids = integers(count, (_, i) => BigInt((37 * (past + i)) % 100));
    feeds.attention_mask = integers(past + count, () => 1n);
    let outputs;
    const ms = await timed(async () => {
      outputs = await session.run(feeds);
    });
    if (cache !== empty) for (const tensor of cache) tensor.dispose();
    cache = presents.map((name) => outputs[name]);
    return ms;
  };
  const [prompts, steps] = [[], []];
  while (prompts.length < 15) prompts.push(await step(tokens, 0));
  for (let past = tokens; past < context; past++) steps.push(await step(1, past));
  return { firstTokenMs: median(prompts), runMs: median(steps), ...session.stats() };
}

const inputs = Object.fromEntries(request.inputs.map(readInput));
const predicted = await assess(request.model, { inputs, seconds: request.budget });
if (!predicted.runs) throw new Error(predicted.verdict);
const time = () => (request.caches.length > 0 ? timeGeneration(predicted) : timeRuns(inputs));
console.log(JSON.stringify({ predicted, real: request.seconds > 0 ? await time() : null }));
process.stdout.write('', () => process.exit(0));

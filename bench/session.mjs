// Runs one model through a package with ONNX Runtime's JavaScript API. Takes a JSON request; prints a JSON result.
import { saboteur } from './saboteur.mjs';

const host = await import(globalThis.document ? './page-host.mjs' : './node-host.mjs');
const { request, runtime } = host;
const options = { executionProviders: ['webgpu'], logSeverityLevel: 3, ...(request.weft && { weft: request.weft }) };
const arrayTypes = { float32: Float32Array, float16: globalThis.Float16Array ?? Uint16Array, int64: BigInt64Array };

async function readFeeds() {
  const entries = request.inputs.map(async ({ name, type, dims, file, offset }) => {
    const { buffer } = new Uint8Array((await host.read(file)).subarray(offset));
    return [name, new runtime.Tensor(type, new arrayTypes[type](buffer), dims)];
  });
  return Object.fromEntries(await Promise.all(entries));
}

function reverse(feeds) {
  for (const { data } of Object.values(feeds)) data.reverse();
}

async function save(label, outputs) {
  const { type, dims, data } = outputs[request.output];
  const file = `${request.folder}/${label}.bin`;
  await host.write(file, new Uint8Array(data.buffer, data.byteOffset, data.byteLength));
  return { type, dims, file };
}

async function timed(action) {
  const start = performance.now();
  const value = await action();
  return { ms: performance.now() - start, value };
}

/** `between` runs before each timed action. */
async function repeat(action, count, seconds, between) {
  const times = [];
  const end = performance.now() + seconds * 1000;
  let last;
  while (times.length < count || performance.now() < end) {
    await between?.(times.length);
    last = await timed(action);
    times.push(last.ms);
  }
  return { times: times.sort((a, b) => a - b), value: last.value };
}

/** The start of each input, with its free axes up to four steps shorter. */
function shortened(feeds, turn) {
  const entries = Object.entries(feeds).map(([name, { type, dims, data }]) => {
    const shorter = dims.map((size, axis) => {
      const steps = request.freeAxes.includes(axis) ? 1 + (turn % 4) : 0;
      return Math.max(size - steps * Math.ceil(size / 32), 1);
    });
    const count = shorter.reduce((a, b) => a * b);
    return [name, new runtime.Tensor(type, data.subarray(0, count), shorter)];
  });
  return Object.fromEntries(entries);
}

async function time() {
  const feeds = await readFeeds();
  const { ms: loadMs, value: session } = await timed(() => host.createSession(options));
  const run = () => session.run(feeds);
  const first = await timed(run);
  const outputs = [await save('first', first.value)];
  // Other data goes through the buffers, so that a replay which skips work cannot pass on leftovers.
  reverse(feeds);
  await run();
  reverse(feeds);
  const reshape = request.freeAxes && ((turn) => session.run(shortened(feeds, turn)));
  if (reshape) await repeat(run, 4, 0, reshape);
  await host.waitForTurn();
  await repeat(run, 1, request.seconds / 4, reshape);
  const { times, value } = await repeat(run, 3, request.seconds, reshape);
  outputs.push(await save('last', value));
  const runMs = times[times.length >> 1];
  return {
    load_ms: loadMs,
    first_run_ms: first.ms,
    run_ms: runMs,
    fastest_ms: times[0],
    stats: session.stats?.(),
    outputs,
  };
}

async function sabotage() {
  const feeds = await readFeeds();
  const session = await host.createSession(options);
  const skipDispatch = saboteur(await runtime.env.webgpu.device);
  const outputs = [];
  for (const kernel of request.skippedKernels) {
    // So that what the kernel should have written is not there already.
    reverse(feeds);
    await session.run(feeds);
    reverse(feeds);
    skipDispatch(kernel);
    outputs.push(await save(`skipped-${kernel}`, await session.run(feeds)));
  }
  return { outputs };
}

await host.finish(await (request.skippedKernels ? sabotage : time)());

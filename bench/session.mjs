// Runs one model through a package with ONNX Runtime's JavaScript API. Takes a JSON request; prints a JSON result.
import { readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';

const request = JSON.parse(process.argv[2]);
const runtime = createRequire(import.meta.url)(request.package);
const options = { executionProviders: ['webgpu'], logSeverityLevel: 3 };
const arrayTypes = { float32: Float32Array, float16: Uint16Array, int64: BigInt64Array };

function readFeeds(edit = (data) => data) {
  const entries = request.inputs.map(({ name, type, dims, file, offset }) => {
    const data = new arrayTypes[type](new Uint8Array(readFileSync(file).subarray(offset)).buffer);
    return [name, new runtime.Tensor(type, edit(data), dims)];
  });
  return Object.fromEntries(entries);
}

function save(label, outputs) {
  const { type, dims, data } = outputs[request.output];
  const file = join(request.folder, `${label}.bin`);
  writeFileSync(file, data);
  return { type, dims, file };
}

async function timed(action) {
  const start = performance.now();
  const value = await action();
  return { ms: performance.now() - start, value };
}

async function repeat(action, count, seconds) {
  const times = [];
  const end = performance.now() + seconds * 1000;
  let last;
  while (times.length < count || performance.now() < end) {
    last = await timed(action);
    times.push(last.ms);
  }
  return { times: times.sort((a, b) => a - b), value: last.value };
}

async function time() {
  const feeds = readFeeds();
  const { ms: loadMs, value: session } = await timed(() => runtime.InferenceSession.create(request.model, options));
  const run = () => session.run(feeds);
  const first = await timed(run);
  const outputs = [save('first', first.value)];
  // Other data goes through the buffers, so that a replay which skips work cannot pass on leftovers.
  await session.run(readFeeds((data) => data.reverse()));
  await repeat(run, 2, request.seconds / 4);
  const { times, value } = await repeat(run, 5, request.seconds);
  outputs.push(save('last', value));
  const runMs = times[times.length >> 1];
  return { load_ms: loadMs, first_run_ms: first.ms, run_ms: runMs, fastest_ms: times[0], outputs };
}

async function sabotage() {
  const feeds = readFeeds();
  const outputs = [];
  for (const zeroKernel of request.zeroKernels) {
    const session = await runtime.InferenceSession.create(request.model, { ...options, weft: { zeroKernel } });
    outputs.push(save(`zeroed-${zeroKernel}`, await session.run(feeds)));
    await session.release();
  }
  return { outputs };
}

console.log(JSON.stringify(await (request.zeroKernels ? sabotage() : time())));
// ONNX Runtime's WebGPU provider can crash while it shuts down.
process.stdout.write('', () => process.exit(0));

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { create as createDawn, globals } from 'webgpu';
import { env, InferenceSession, Tensor } from 'weft-onnx';
import { assertRunsLinear, fixtures } from './support.mjs';

const folder = fixtures('small');
const path = (name) => join(folder, `${name}.onnx`);
const onGpu = { preferredOutputLocation: 'gpu-buffer' };
const { STORAGE, COPY_SRC, COPY_DST, MAP_READ } = globals.GPUBufferUsage;
// Node crashes if this is collected.
globalThis.dawn = createDawn([]);

const live = new Set();
let created = 0;
function spy(prototype, name, after) {
  const original = prototype[name];
  prototype[name] = function (...args) {
    const result = original.apply(this, args);
    after(result, this);
    return result;
  };
}
spy(globals.GPUDevice.prototype, 'createBuffer', (buffer) => live.add(buffer));
spy(globals.GPUBuffer.prototype, 'destroy', (_, buffer) => live.delete(buffer));
for (const name of ['createBuffer', 'createBindGroup', 'createComputePipelineAsync', 'pushErrorScope']) {
  spy(globals.GPUDevice.prototype, name, () => created++);
}

let wasmMemory;
const { instantiate } = WebAssembly;
WebAssembly.instantiate = async (...args) => {
  const result = await instantiate(...args);
  wasmMemory ??= result.instance?.exports.memory;
  return result;
};
const usage = () => ({ buffers: live.size, wasmBytes: wasmMemory.buffer.byteLength });

function bufferOf(device, values) {
  const buffer = device.createBuffer({ size: 4 * values.length, usage: STORAGE | COPY_SRC | COPY_DST });
  device.queue.writeBuffer(buffer, 0, Float32Array.from(values));
  return buffer;
}

async function contents(device, buffer, count) {
  const staging = device.createBuffer({ size: 4 * count, usage: MAP_READ | COPY_DST });
  const encoder = device.createCommandEncoder();
  encoder.copyBufferToBuffer(buffer, 0, staging, 0, staging.size);
  device.queue.submit([encoder.finish()]);
  await staging.mapAsync(globals.GPUMapMode.READ);
  return [...new Float32Array(staging.getMappedRange())];
}

test('1,000 runs create nothing on the GPU and leave wasm memory flat', async () => {
  const session = await InferenceSession.create(path('step'));
  const x = new Tensor(new Float32Array(1 << 14));
  for (let i = 0; i < 3; i++) await session.run({ x });
  const before = { ...usage(), created };
  for (let i = 0; i < 1000; i++) await session.run({ x });
  assert.deepEqual({ ...usage(), created }, before);
  await session.release();
});

test('50 sessions in turn leave GPU and wasm memory flat, and weights stay out of wasm', async () => {
  const cycle = async () => {
    const session = await InferenceSession.create(path('lookup'));
    await session.run({ index: new Tensor('int64', [1]) });
    await session.release();
  };
  const before = usage();
  for (let i = 0; i < 50; i++) await cycle();
  assert.deepEqual(usage(), before);
});

test('an output stays on the GPU, feeds the next run, and outlives its session', async () => {
  const before = live.size;
  const session = await InferenceSession.create(path('step'), {
    preferredOutputLocation: { y: 'gpu-buffer', z: 'cpu' },
  });
  let x = new Tensor('float32', [0, 10, 20]);
  for (let i = 0; i < 5; i++) {
    const running = session.run({ x });
    x.dispose();
    x = (await running).y;
  }
  await session.release();
  assert.equal(x.location, 'gpu-buffer');
  assert.throws(() => x.data, /getData/);
  assert.deepEqual([...(await x.getData(true))], [5, 15, 25]);
  assert.equal(x.location, 'cpu');
  assert.equal(live.size, before);
});

test('a GPU tensor can be reshaped in place, to the same size only', async () => {
  const [step, linear] = await Promise.all([
    InferenceSession.create(path('step'), onGpu),
    InferenceSession.create(path('linear')),
  ]);
  const { y: x } = await step.run({ x: new Tensor(new Float32Array(128).fill(-1)) });
  x.dims = [2, 64];
  assert.deepEqual([...(await linear.run({ x })).y.data.subarray(32, 35)], [0, 1, 2]);
  x.dims = [3, 64];
  await assert.rejects(linear.run({ x }), /"x".*holds float32\[128\]/);
  x.dispose();
  await Promise.all([step.release(), linear.release()]);
});

test('forgotten tensors and sessions are freed by garbage collection', async () => {
  const before = live.size;
  await (async () => {
    const session = await InferenceSession.create(path('step'), onGpu);
    for (let i = 0; i < 5; i++) await session.run({ x: new Tensor('float32', [i]) });
  })();
  assert.ok(live.size >= before + 5);
  for (let attempt = 0; attempt < 20 && live.size > before; attempt++) {
    globalThis.gc();
    await setTimeout(10);
  }
  assert.equal(live.size, before);
});

test("the caller's buffers go in and come out", async () => {
  const session = await InferenceSession.create(path('step'), onGpu);
  const { device } = env.webgpu;
  const wrap = (buffer, dims = [3]) => Tensor.fromGpuBuffer(buffer, { dataType: 'float32', dims });
  const [input, target] = [bufferOf(device, [1, 2, 3]), bufferOf(device, [0, 0, 0])];
  const { y } = await session.run({ x: wrap(input) });
  assert.deepEqual(await contents(device, y.gpuBuffer, 3), [2, 3, 4]);
  await session.run({ x: y }, { y: wrap(target) });
  assert.deepEqual(await contents(device, target, 3), [3, 4, 5]);
  assert.deepEqual(await contents(device, input, 3), [1, 2, 3]);
  await assert.rejects(session.run({ x: wrap(input, [4]) }), /"x".*at least 16 bytes/);
});

test("the app's buffer is read at the call, and steady runs create none", async () => {
  const session = await InferenceSession.create(path('step'));
  const { device } = env.webgpu;
  const buffer = bufferOf(device, [0]);
  const x = Tensor.fromGpuBuffer(buffer, { dims: [1] });
  const runFrames = () =>
    [1, 2, 3].map(async (frame) => {
      device.queue.writeBuffer(buffer, 0, Float32Array.of(frame));
      return (await session.run({ x })).y.data[0];
    });
  assert.deepEqual(await Promise.all(runFrames()), [2, 3, 4]);
  const before = [...live];
  const runs = runFrames();
  assert.deepEqual([...live], before);
  buffer.destroy();
  const late = assert.rejects(session.run({ x }), { kind: 'device', message: /destroyed/ });
  assert.deepEqual(await Promise.all(runs), [2, 3, 4]);
  await late;
});

test('an output is taken at the call, whenever the app gets its buffer', async () => {
  const session = await InferenceSession.create(path('step'), onGpu);
  const { queue } = env.webgpu.device;
  const { y: x } = await session.run({ x: new Tensor('float32', [0]) });
  const runs = [session.run({ x: new Tensor('float32', [0]) })];
  for (const frame of [10, 20, 30]) {
    runs.push(session.run({ x }));
    queue.writeBuffer(x.gpuBuffer, 0, Float32Array.of(frame));
  }
  const results = await Promise.all(runs.map(async (run) => (await (await run).y.getData())[0]));
  assert.deepEqual(results, [1, 2, 11, 21]);
});

test('no output shares a buffer with an input', async () => {
  const session = await InferenceSession.create(join(fixtures('taking', 'loading_models'), 'delay.onnx'), {
    preferredOutputLocation: { next: 'gpu-buffer' },
  });
  const { device } = env.webgpu;
  const x = Tensor.fromGpuBuffer(bufferOf(device, [0]), { dims: [1] });
  let s = new Tensor('float32', [0]);
  const sums = [];
  for (const frame of [1, 10, 100]) {
    device.queue.writeBuffer(x.gpuBuffer, 0, Float32Array.of(frame));
    const { y, next } = await session.run({ x, s });
    sums.push(y.data[0]);
    s = next;
  }
  assert.deepEqual(sums, [1, 11, 110]);
  const { next } = await session.run({ x: s, s });
  device.queue.writeBuffer(next.gpuBuffer, 0, Float32Array.of(-1));
  assert.deepEqual([(await s.getData())[0], (await next.getData())[0]], [100, -1]);
});

test('a buffer outlives its forgotten tensor, and is then collected too', async () => {
  const session = await InferenceSession.create(path('step'), onGpu);
  const run = async (value) => (await session.run({ x: new Tensor('float32', [value]) })).y;
  const collect = async (isDone) => {
    for (let attempt = 0; attempt < 20 && !isDone(attempt); attempt++) {
      await setTimeout(10);
      globalThis.gc();
    }
  };
  const kept = [await run(1).then((y) => y.gpuBuffer)];
  await collect((attempt) => attempt === 3);
  await run(5);
  assert.deepEqual(await contents(env.webgpu.device, kept[0], 1), [2]);
  live.delete(kept[0]);
  const weak = new WeakRef(kept.pop());
  await collect(() => !weak.deref());
  assert.equal(weak.deref(), undefined);
});

test("a session runs on the app's device, whose own errors do not concern it", async () => {
  const device = await (await globalThis.dawn.requestAdapter()).requestDevice();
  device.addEventListener('uncapturederror', (event) => event.preventDefault());
  const session = await InferenceSession.create(path('step'), { executionProviders: [{ name: 'webgpu', device }] });
  device.createBuffer({ size: 4, usage: 0 });
  const x = Tensor.fromGpuBuffer(bufferOf(device, [7]), { dims: [1] });
  assert.deepEqual([...(await session.run({ x })).y.data], [8]);

  const other = await InferenceSession.create(path('step'), onGpu);
  const { y } = await other.run({ x: new Tensor('float32', [1]) });
  await assert.rejects(session.run({ x: y }), /another session's GPU device/);
  await assert.rejects(other.run({ x }), { kind: 'device' });
  assert.deepEqual([...(await (await other.run({ x: y })).y.getData())], [3]);
});

test("a faulty shader and a failed allocation give WebGPU's reason, and spare other sessions", async (t) => {
  const healthy = await InferenceSession.create(path('linear'));
  const cases = [
    ['createShaderModule', ({ code }) => ({ code: `${code} const a = absent;` }), /did not compile.*'absent'/s],
    ['createBuffer', (descriptor) => ({ ...descriptor, size: 2 ** 40 }), /cannot allocate.*max buffer size/s],
  ];
  for (const [name, spoil, message] of cases) {
    const session = await InferenceSession.create(path('step'), { freeDimensionOverrides: { n: 2 } });
    const original = globals.GPUDevice.prototype[name];
    const { mock } = t.mock.method(globals.GPUDevice.prototype, name, function (descriptor) {
      return original.call(this, spoil(descriptor));
    });
    await assert.rejects(InferenceSession.create(path('linear')), { kind: 'device', message });
    const feeds = { x: new Tensor('float32', [1, 2]) };
    if (name === 'createBuffer') await assert.rejects(session.run(feeds), { kind: 'device', message });
    mock.restore();
    assert.deepEqual([...(await session.run(feeds)).y.data], [2, 3]);
    await assertRunsLinear(healthy);
  }
});

test('weights stream through a few buffers while the kernels compile, and those are freed', async (t) => {
  let release;
  const released = new Promise((resolve) => {
    release = resolve;
  });
  const original = globals.GPUDevice.prototype.createComputePipelineAsync;
  let compilations = 0;
  // All but the first, which packs a weight, end only once every byte is loaded.
  t.mock.method(globals.GPUDevice.prototype, 'createComputePipelineAsync', async function (descriptor) {
    if (compilations++ > 0) await released;
    return original.call(this, descriptor);
  });
  const stagingCount = () => [...live].filter(({ usage }) => usage & globals.GPUBufferUsage.MAP_WRITE).length;
  const before = stagingCount();
  let most = 0;
  const onProgress = ({ loaded, total }) => {
    most = Math.max(most, stagingCount() - before);
    if (loaded === total) release();
  };
  const session = await InferenceSession.create(path('bulky'), { onProgress });
  const at = [0, 17_000_000, 21_000_002];
  const x = new Tensor('float32', new Float32Array(64).fill(1, 0, 1), [1, 64]);
  const { y, picked } = await session.run({ x, at: new Tensor('int64', at) });
  assert.deepEqual(
    [...picked.data],
    at.map((i) => i % 251),
  );
  assert.deepEqual([...y.data.subarray(0, 3)], [-3, -2, -1]);
  assert.deepEqual([most, stagingCount()], [4, before]);
});

test('a memory budget that is too small names one that will do', async () => {
  const fixed = { freeDimensionOverrides: { batch: 2 } };
  const create = (options) => InferenceSession.create(path('linear'), { ...fixed, ...options });
  const { message } = await create({ memoryBudget: 100 }).catch((error) => error);
  const memoryBudget = Number(/at least (\d+) bytes/.exec(message)[1]);
  const session = await create({ memoryBudget });
  await assertRunsLinear(session);
  assert.ok(session.stats().peakBytes <= memoryBudget);
  await assert.rejects(create({ weft: { memoryBudget: 100 } }), { message });
  await assert.rejects(create({ memoryBudget: '1GB' }), { kind: 'bad-input' });
});

test('a lost device is rebuilt if the model can be read again, and reported if not', async () => {
  const fromPath = await InferenceSession.create(path('linear'));
  const fromBytes = await InferenceSession.create(readFileSync(path('linear')));
  const { y } = await (await InferenceSession.create(path('step'), onGpu)).run({ x: new Tensor('float32', [1]) });
  const interrupted = assertRunsLinear(fromPath);
  env.webgpu.device.destroy();
  await interrupted;
  await assertRunsLinear(fromPath);
  const lost = { kind: 'device', message: /device was lost.*create the session again/s };
  await assert.rejects(assertRunsLinear(fromBytes), lost);
  await assert.rejects(y.getData(), lost);
  await assertRunsLinear(await InferenceSession.create(readFileSync(path('linear'))));
});

test('runs that a lost device interrupts or delays have the feeds of their calls', async () => {
  const [step, append] = await Promise.all(['step', 'append'].map((name) => InferenceSession.create(path(name))));
  const x = new Tensor('float32', [0]);
  const entry = (value, length = 1) => new Tensor(new Float32Array(12 * length).fill(value), [1, 3, length, 4]);
  for (const isNoticed of [false, true]) {
    await step.run({ x });
    const { present: past } = await append.run({ past: entry(0, 0), fresh: entry(1) });
    const { device } = env.webgpu;
    device.destroy();
    if (isNoticed) await device.lost;
    const runs = [1, 2, 3].map(async (frame) => {
      x.data.fill(frame);
      return (await step.run({ x })).y.data[0];
    });
    const extended = append.run({ past, fresh: entry(2) });
    past.data.fill(-1);
    past.dispose();
    assert.deepEqual(await Promise.all(runs), [2, 3, 4]);
    assert.deepEqual([...(await extended).present.data.subarray(0, 8)], [2, 2, 2, 2, 4, 4, 4, 4]);
  }
});

test('after a loss, a session takes tensors and buffers of the new device', async () => {
  const [first, second, third] = await Promise.all([0, 1, 2].map(() => InferenceSession.create(path('step'), onGpu)));
  const { device } = env.webgpu;
  const stale = Tensor.fromGpuBuffer(bufferOf(device, [0]), { dims: [1] });
  device.destroy();
  await assert.rejects(first.run({ x: stale }), { kind: 'device', message: /"x".*device was lost/s });
  const { y } = await first.run({ x: new Tensor('float32', [1]) });
  assert.deepEqual([...(await (await second.run({ x: y })).y.getData())], [3]);
  const fresh = Tensor.fromGpuBuffer(bufferOf(env.webgpu.device, [7]), { dims: [1] });
  assert.deepEqual([...(await (await third.run({ x: fresh })).y.getData())], [8]);
});

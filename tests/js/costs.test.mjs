import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { InferenceSession, Tensor } from 'weft-onnx';
import { fixtures } from './support.mjs';

const path = (name) => join(fixtures('small'), `${name}.onnx`);
const onGpu = { preferredOutputLocation: 'gpu-buffer' };

let wasmMemory;
const { instantiate } = WebAssembly;
WebAssembly.instantiate = async (...args) => {
  const result = await instantiate(...args);
  wasmMemory ??= result.instance?.exports.memory;
  return result;
};

test('large tensors go around wasm memory, and a small run frees what they took', async () => {
  const count = (10 << 20) + 3;
  const x = new Float32Array(count);
  const marks = [0, 1 << 22, count - 1];
  for (const options of [{}, onGpu]) {
    const session = await InferenceSession.create(path('step'), options);
    const before = wasmMemory.buffer.byteLength;
    for (const at of marks) x[at] = at;
    const running = session.run({ x: new Tensor('float32', x) });
    x.fill(0);
    const y = await (await running).y.getData(true);
    assert.deepEqual([y.length, y[1], ...marks.map((at) => y[at])], [count, 1, ...marks.map((at) => at + 1)]);
    assert.ok(wasmMemory.buffer.byteLength - before < 8 << 20);
    assert.ok(session.stats().activationBytes > 8 * count);

    for (let run = 0; run < 2; run++) await (await session.run({ x: new Tensor('float32', [1, 2]) })).y.getData(true);
    assert.ok(session.stats().activationBytes < 1 << 20);
    await session.release();
  }
});

test('a large input of bytes keeps its last ones, also as an output', async () => {
  const session = await InferenceSession.create(path('bytes'));
  const x = new Uint8Array((32 << 20) + 3).fill(7, -2);
  const { same, again, doubled } = await session.run({ x: new Tensor('uint8', x) });
  assert.deepEqual(
    [...same.data.slice(-3), ...again.data.slice(-3), ...doubled.data.slice(-3)],
    [0, 7, 7, 0, 7, 7, 0, 14, 14],
  );
  assert.equal(new Set([x.buffer, same.data.buffer, again.data.buffer]).size, 3);
  await session.release();
});

test('a bad index that only the GPU sees fails the reading of the output', async () => {
  const session = await InferenceSession.create(path('squared_index'), onGpu);
  const run = async (root) => (await session.run({ root: new Tensor('float32', [root], [1, 1]) })).y;
  await assert.rejects((await run(2)).getData(), /"pick" \(Gather\): the index 4 is outside/);
  assert.deepEqual([...(await (await run(1)).getData())], [20]);
  await session.release();
});

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { globals } from 'webgpu';
import { InferenceSession, Tensor } from 'weft-onnx';
import { fixtures } from './support.mjs';

const path = join(fixtures('small'), 'append.onnx');
const [HEADS, SIZE] = [3, 4];
const traffic = { up: 0, down: 0 };
function count(prototype, name, direction, bytesOf) {
  const original = prototype[name];
  prototype[name] = function (...args) {
    traffic[direction] += bytesOf(...args);
    return original.apply(this, args);
  };
}
count(
  globals.GPUQueue.prototype,
  'writeBuffer',
  'up',
  (_buffer, _offset, data, _start, size) => size ?? data.byteLength,
);
count(globals.GPUBuffer.prototype, 'mapAsync', 'down', (_mode, _offset, size) => size ?? 0);

/** Element i of head h is 100 * id + 10 * h + i for the token with that id. */
function entries(ids, factor = 1) {
  const values = [];
  for (let head = 0; head < HEADS; head++) {
    for (const id of ids) for (let i = 0; i < SIZE; i++) values.push(factor * (100 * id + 10 * head + i));
  }
  return new Tensor('float32', values, [1, HEADS, ids.length, SIZE]);
}
const range = (count) => Array.from({ length: count }, (_, i) => i);
const extend = async (session, past, ids) => (await session.run({ past, fresh: entries(ids) })).present;
const assertHolds = async (cache, ids) => assert.deepEqual(await cache.getData(), entries(ids, 2).data);

test('a cache on the GPU grows for 600 tokens, and makes objects only when its capacity changes', async () => {
  const session = await InferenceSession.create(path, { preferredOutputLocation: 'gpu-buffer' });
  let cache = await extend(session, entries([]), [0, 1]);
  const changes = [];
  for (let id = 2; id < 600; id++) {
    const [past, before] = [cache, JSON.stringify(session.stats())];
    cache = await extend(session, past, [id]);
    past.dispose();
    if (JSON.stringify(session.stats()) !== before) changes.push(id);
  }
  assert.deepEqual(changes, [2, 256, 512]);
  await session.release();
  await assertHolds(cache, range(600));
});

for (const preferredOutputLocation of ['gpu-buffer', 'cpu']) {
  test(`one past feeds two branches, in ${preferredOutputLocation}`, async () => {
    const session = await InferenceSession.create(path, { preferredOutputLocation });
    const trunk = await extend(session, entries([]), [0, 1]);
    const [left, right] = [await extend(session, trunk, [2]), await extend(session, trunk, [3])];
    assert.equal(left.location, preferredOutputLocation);
    await assertHolds(trunk, [0, 1]);
    trunk.dispose();
    await assertHolds(await extend(session, left, [4]), [0, 1, 2, 4]);
    await assertHolds(await extend(session, right, [5, 6]), [0, 1, 3, 5, 6]);
    await assertHolds(left, [0, 1, 2]);
    await session.release();
  });

  test(`a cache of fixed size has zeros after its tokens, in ${preferredOutputLocation}`, async () => {
    const session = await InferenceSession.create(join(path, '../fixed.onnx'), { preferredOutputLocation });
    const caches = [entries(range(6), -1)];
    for (const id of range(6)) {
      const fresh = entries([id]).reshape([1, 1, HEADS * SIZE]);
      const [last, total] = [new Tensor('int32', [id], [1]), new Tensor('int32', [id + 1], [])];
      caches.push((await session.run({ past: caches.at(-1), fresh, last, total })).present);
    }
    for (const id of range(6)) {
      const expected = entries(range(6)).data.map((value) => (value < 100 * (id + 1) ? value : 0));
      assert.deepEqual(await caches[id + 1].getData(), expected);
    }
    await session.release();
  });
}

test("a cache's gpuBuffer is dense, and a reshaped cache keeps its order", async () => {
  const session = await InferenceSession.create(path, { preferredOutputLocation: 'gpu-buffer' });
  const cache = await extend(session, entries([]), [0, 1]);
  const wrapped = Tensor.fromGpuBuffer(cache.gpuBuffer, { dims: cache.dims });
  await assertHolds(await extend(session, wrapped, [2]), [0, 1, 2]);

  const flat = await extend(session, entries([]), [0, 1]);
  flat.dims = [flat.size];
  const step = await InferenceSession.create(join(fixtures('small'), 'step.onnx'));
  const expected = entries([0, 1], 2).data.map((value) => value + 1);
  assert.deepEqual((await step.run({ x: flat })).y.data, expected);
  await Promise.all([session.release(), step.release()]);
});

test('a cache returned to the CPU crosses only as its new entries, unless the app changes it', async () => {
  const session = await InferenceSession.create(path);
  let cache = await extend(session, await extend(session, entries([]), range(200)), [200]);
  for (const isRead of [false, true]) {
    if (isRead) await assertHolds(cache, range(cache.dims[2]));
    traffic.up = traffic.down = 0;
    cache = await extend(session, cache, [cache.dims[2]]);
    assert.ok(traffic.up < 500 && traffic.down > 0 && traffic.down < 500, JSON.stringify(traffic));
  }
  cache.data[5] = -1;
  const expected = entries(range(204), 2).data;
  expected[5] = -1;
  const changed = await extend(session, cache, [203]);
  await session.release();
  assert.deepEqual(changed.data, expected);
});

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { devices, InferenceSession, Tensor } from 'weft-onnx';
import { assertRunsLinear, fixtures, linearCase } from './support.mjs';

const folder = fixtures('small');
const create = (name, options) => InferenceSession.create(join(folder, `${name}.onnx`), options);
const linear = await create('linear');

test('the adapter is lavapipe, flagged as software', async () => {
  const [{ name, software, features }] = await devices();
  assert.match(name, /llvmpipe/);
  assert.equal(software, true);
  assert.ok(features.includes('shader-f16'));
});

test('describes its inputs and outputs as ONNX Runtime does', () => {
  assert.deepEqual([linear.inputNames, linear.outputNames], [['x'], ['y', 'rectified']]);
  assert.deepEqual(linear.inputMetadata, [{ name: 'x', isTensor: true, type: 'float32', shape: ['batch', 64] }]);
});

test('draws other random numbers in each session', async () => {
  const draw = async () => (await (await create('random')).run({ x: new Tensor(new Float32Array(4)) })).y.data;
  assert.notDeepEqual(await draw(), await draw());
});

test('runs at any batch size, zero included', async () => {
  for (const batch of [2, 1, 0, 37]) await assertRunsLinear(linear, batch);
});

test("runs unfused, on WebGPU's default limits, and for any provider", async () => {
  const ignored = { executionProviders: ['cpu', { name: 'cuda' }], graphOptimizationLevel: 'all' };
  for (const options of [{ weft: { fuse: false } }, { weft: { limits: 'default' } }, ignored]) {
    await assertRunsLinear(await create('linear', options));
  }
});

test('a model of one node runs on the host, unless a provider is named', async () => {
  const x = Float32Array.from({ length: 5000 }, (_, i) => (i * 37) % 5000);
  const feeds = { x: new Tensor(x, [1, x.length]), k: new Tensor('int64', [3]) };
  for (const executionProviders of [undefined, ['webgpu'], ['cpu']]) {
    const session = await create('top_k', { executionProviders });
    const { v, i } = await session.run(feeds);
    assert.deepEqual(
      [v.dims, [...v.data]],
      [
        [1, 3],
        [4999, 4998, 4997],
      ],
    );
    assert.deepEqual(
      Array.from(i.data, (at) => x[at]),
      [...v.data],
    );
    assert.equal(session.stats().dispatches > 0, executionProviders !== undefined);
  }
});

test('outputs are tensors that own their memory', async () => {
  const { feeds, y } = linearCase(3);
  const outputs = await linear.run(feeds);
  await assertRunsLinear(linear, 3);
  assert.ok(outputs.y instanceof Tensor);
  assert.deepEqual([outputs.y.type, outputs.y.dims, outputs.y.size], ['float32', [3, 32], 96]);
  assert.equal(outputs.y.data.buffer.byteLength, y.byteLength);
  assert.deepEqual(
    outputs.rectified.data,
    y.map((value) => Math.max(value, 0)),
  );
});

test('reads an input that is a view into shared memory', async () => {
  const { feeds, y } = linearCase(1);
  const view = new Float32Array(new SharedArrayBuffer(1024), 40, 64);
  view.set(feeds.x.data);
  assert.deepEqual((await linear.run({ x: new Tensor(view, [1, 64]) })).y.data, y);
});

test('every type goes in and comes out unchanged', async () => {
  const values = {
    float: new Tensor('float32', [1.5, -2, 3e30]),
    double: new Tensor('float64', [1.5, -2, 0.25]),
    float16: new Tensor('float16', Uint16Array.of(0x3c00, 0xc000, 0x7bff)),
    bool: new Tensor('bool', [true, false, true]),
  };
  for (const bits of [8, 16, 32, 64]) {
    const plain = (...numbers) => (bits === 64 ? numbers : numbers.map(Number));
    const top = 1n << BigInt(bits - 1);
    values[`int${bits}`] = new Tensor(`int${bits}`, plain(-top, -1n, top - 1n));
    values[`uint${bits}`] = new Tensor(`uint${bits}`, plain(0n, top, 2n * top - 1n));
  }
  const feeds = Object.fromEntries(Object.entries(values).map(([name, tensor]) => [`${name}_in`, tensor]));
  const outputs = await (await create('types')).run(feeds);
  const bytes = ({ data }) => [...new Uint8Array(data.buffer)];
  for (const [name, tensor] of Object.entries(values)) {
    assert.equal(outputs[`${name}_out`].type, tensor.type);
    assert.deepEqual(bytes(outputs[`${name}_out`]), [...bytes(tensor), ...bytes(tensor)], name);
  }
});

test('returns only the fetches, in the tensors given for them', async () => {
  const { feeds, y } = linearCase(2);
  assert.deepEqual(Object.keys(await linear.run(feeds, ['rectified'])), ['rectified']);
  assert.deepEqual(Object.keys(await linear.run(feeds, { y: null })), ['y']);
  assert.deepEqual(Object.keys(await linear.run(feeds, { logSeverityLevel: 3 })), ['y', 'rectified']);
  const target = new Tensor(new Float32Array(64), [2, 32]);
  assert.equal((await linear.run(feeds, { y: target })).y, target);
  assert.deepEqual(target.data, y);
  await assert.rejects(linear.run(feeds, { y: target.reshape([64]) }), /is float32\[2, 32\], but its fetch is/);
  await assert.rejects(linear.run(feeds, ['z']), /no output "z"; its outputs are "y", "rectified"/);
});

test('freeDimensionOverrides fixes a size, and ignores unknown names', async () => {
  const session = await create('linear', { freeDimensionOverrides: { batch: 4, other: 1 } });
  await assertRunsLinear(session, 4);
  await assert.rejects(session.run(linearCase(3).feeds), { kind: 'bad-input' });
  await assert.rejects(create('linear', { freeDimensionOverrides: { batch: 1.5 } }), /"batch" the size 1.5/);
});

test('a bad input gets an error that names it, and spoils nothing', async () => {
  const { x } = linearCase(1).feeds;
  const disposed = new Tensor(x.data, x.dims);
  disposed.dispose();
  const cases = [
    [{}, /"x"/],
    [{ x: new Tensor(new Float32Array(63), [1, 63]) }, /"x".*63/s],
    [{ x: new Tensor(x.data, [64]) }, /"x".*\[64\]/s],
    [{ x: new Tensor(new Int32Array(64), [1, 64]) }, /"x".*int32/s],
    [{ x: { ...x, dims: [2, 64] } }, /"x".*length 128, not 64/],
    [{ x: x.data }, /"x".*not a tensor/],
    [{ x: new Tensor(['text']) }, /"x".*string/],
    [{ x: disposed }, /"x".*disposed/],
    [x, /not an object of tensors/],
  ];
  for (const [feeds, message] of cases) await assert.rejects(linear.run(feeds), { kind: 'bad-input', message });
  await assertRunsLinear(linear);
});

test('overlapping runs queue, with the inputs that they were called with', async () => {
  const cases = [1, 9, 2, 9, 3].map(linearCase);
  const runs = cases.map(({ feeds }) => linear.run(feeds));
  const failing = assert.rejects(linear.run({}));
  const last = assertRunsLinear(linear);
  for (const { feeds } of cases) feeds.x.data.fill(0);
  for (const [i, run] of runs.entries()) assert.deepEqual((await run).y.data, cases[i].y);
  await Promise.all([failing, last]);
});

test('a large input may change once run has returned, and no output shares its memory', async () => {
  const session = await create('echo');
  const rows = 2 ** 12;
  for (const buffer of [new ArrayBuffer(rows * 256), new SharedArrayBuffer(rows * 256)]) {
    const x = new Tensor('float32', new Float32Array(buffer), [rows, 64]);
    const results = [];
    // The first of a pair finds the queue empty, and the second waits its turn.
    for (const pair of [
      [1, 2],
      [3, 4],
    ]) {
      const running = pair.map((value) => x.data.fill(value) && session.run({ x }));
      x.data.fill(Number.NaN);
      results.push(...(await Promise.all(running)));
    }
    // That column of the weights adds up to -1.
    const ends = results.map(({ y, same }) => [-y.data.at(-2), same.data.at(-1)]);
    assert.deepEqual(
      ends,
      [1, 2, 3, 4].map((value) => [value, value]),
    );
  }
});

test('sessions load and run side by side', async () => {
  await Promise.all([1, 2, 3].map(async (batch) => assertRunsLinear(await create('linear'), batch)));
});

test('a run can be aborted before, while and after it waits its turn', async () => {
  const { feeds } = linearCase(2);
  const controller = new AbortController();
  const { signal } = controller;
  const runs = [linear.run(feeds, { signal }), linear.run(feeds, ['y'], { signal })];
  controller.abort();
  runs.push(linear.run(feeds, { signal }));
  await Promise.all(runs.map((run) => assert.rejects(run, { name: 'AbortError' })));
  await assertRunsLinear(linear);
});

test('a Loop that never ends leaves timers running, and can be aborted', async () => {
  const session = await create('loop');
  const feeds = (trips) => ({ x: new Tensor('float32', [1, 2]), trips: new Tensor('int64', [trips], []) });
  await session.run(feeds(1));
  await assert.rejects(session.run(feeds(2n ** 62n), { signal: AbortSignal.timeout(50) }), { name: 'TimeoutError' });
  assert.deepEqual([...(await session.run(feeds(3))).y.data], [-1, -2]);
});

test('release lets earlier runs end, and refuses later ones', async () => {
  const session = await create('linear');
  await Promise.all([assertRunsLinear(session), session.handler.dispose(), session.release()]);
  await assert.rejects(session.run(linearCase(1).feeds), /was released/);
});

test('the profile lists each kernel with its nodes', async () => {
  const { feeds } = linearCase(8);
  const kernels = await linear.profile(feeds);
  assert.equal(kernels.length, linear.stats().dispatches);
  const product = kernels.findIndex(({ nodes }) => nodes.some((node) => node.includes('MatMul')));
  assert.ok(kernels[product].milliseconds > 0);
});

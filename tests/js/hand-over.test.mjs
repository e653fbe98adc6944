// With dependents.test.mjs, these are the only tests in which Weft may hand over.
import assert from 'node:assert/strict';
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, mock, test } from 'node:test';
import { create as createDawn, globals } from 'webgpu';
import { env, InferenceSession, Tensor } from 'weft-onnx';
import { temporaryFolder } from './app.mjs';
import { assertRunsLinear, fixtures, linearCase, MAY_HAND_OVER, NO_DRIVER, runScript, serve } from './support.mjs';

Object.assign(process.env, MAY_HAND_OVER);
const [small, refused] = [fixtures('small'), fixtures('refused', 'dependent_models')];
const server = await serve({ small });
after(server.close);
const warn = mock.method(console, 'warn', () => {});
const warnings = (pattern) => warn.mock.calls.filter(({ arguments: [text] }) => pattern.test(text)).length;

const onGpu = { executionProviders: ['webgpu'] };
const linear = join(small, 'linear.onnx');
const create = (name, options) => InferenceSession.create(join(refused, name), options);
const step = async (session, x = 41) => (await session.run({ x: new Tensor('float32', [x]) })).y.data[0];

/** Makes every shader fail to compile, until the test ends. */
function breakShaders(t) {
  const { createShaderModule } = globals.GPUDevice.prototype;
  t.mock.method(globals.GPUDevice.prototype, 'createShaderModule', function () {
    return createShaderModule.call(this, { code: 'no shader' });
  });
}

/** Gives the result of some code in a new process, then whether that has loaded ONNX Runtime. */
function evaluate(code, variables, cwd) {
  const script = `const { InferenceSession, Tensor, env } = require('weft-onnx');
    const isOrt = (path) => /weft-ort-/.test(path);
    (async () => { ${code} })().then((v) => console.log(JSON.stringify([v, Object.keys(require.cache).some(isOrt)])));`;
  return runScript(['-e', script], { env: variables, cwd });
}

test('a software adapter runs only the sessions that ask for WebGPU, and the reason is given once', async () => {
  const cases = [
    [{}, 'onnxruntime'],
    [{ executionProviders: ['wasm'], logSeverityLevel: 3 }, 'onnxruntime'],
    [{ executionProviders: ['cuda', { name: 'cpu' }] }, 'onnxruntime'],
    [{ executionProviders: [{ name: 'webgpu' }, 'cpu'] }, 'weft'],
    [{ preferredOutputLocation: { rectified: 'gpu-buffer' } }, 'weft'],
    [{ handOver: 'never' }, 'weft'],
  ];
  for (const [options, engine] of cases) {
    const session = await InferenceSession.create(linear, options);
    await assertRunsLinear(session);
    assert.equal(session.engine, engine, JSON.stringify(options));
    assert.deepEqual(session.inputMetadata, [{ name: 'x', isTensor: true, type: 'float32', shape: ['batch', 64] }]);
  }
  assert.equal(warnings(/ONNX Runtime runs this session on the CPU, because llvmpipe.* is a software GPU/), 1);
});

test("a library's helper graph stays beside a session on Weft", async () => {
  await InferenceSession.create(linear, onGpu);
  assert.equal((await InferenceSession.create(readFileSync(join(small, 'top_k.onnx')))).engine, 'weft');
});

test('without an adapter, ONNX Runtime takes over, unless that is forbidden', () => {
  const code = `const options = { executionProviders: ['webgpu'], preferredOutputLocation: 'gpu-buffer' };
    const attempt = (more) => InferenceSession.create(${JSON.stringify(linear)}, { ...options, ...more })
      .then(({ engine }) => engine, ({ kind }) => kind);
    const results = [await attempt({ handOver: 'never' }), await attempt({ handOver: false }), await attempt()];
    env.weft.handOver = 'never';
    return [...results, await attempt()];`;
  assert.deepEqual(evaluate(code, NO_DRIVER), [['device', 'bad-input', 'onnxruntime', 'device'], true]);
  const forbidden = evaluate(code, { ...NO_DRIVER, WEFT_HAND_OVER: 'never' });
  assert.deepEqual(forbidden, [['device', 'bad-input', 'device', 'device'], false]);
});

test('nothing of ONNX Runtime is loaded for a model that Weft runs, a missing file or a bad feed', () => {
  const code = `const open = (path) => InferenceSession.create(path, { executionProviders: ['webgpu'] });
    const session = await open(${JSON.stringify(linear)});
    const kindOf = (work) => work.catch(({ kind }) => kind);
    return [session.engine, await kindOf(open('absent.onnx')), await kindOf(session.run({}))];`;
  assert.deepEqual(evaluate(code), [['weft', 'bad-model', 'bad-input'], false]);
});

test('models that Weft refuses run on ONNX Runtime', async () => {
  for (const name of ['scaler.onnx', 'step.ort']) {
    const session = await create(name, onGpu);
    assert.deepEqual([session.engine, await step(session)], ['onnxruntime', 42]);
  }
  const { y } = await (await create('text.onnx', onGpu)).run({ x: new Tensor(['warp', 'weft']) });
  assert.deepEqual([y instanceof Tensor, y.data], [true, ['warp', 'weft', 'warp', 'weft']]);
  assert.equal(warnings(/because .*holds strings/s), 1);
});

test('a model that both refuse fails with both reasons', async () => {
  const message = /Unheard.*ONNX Runtime could not take over.*Unheard/s;
  await assert.rejects(create('custom.onnx', onGpu), { kind: 'unsupported', message });
});

test('a budget that is too small stays an error', async () => {
  await assert.rejects(InferenceSession.create(linear, { memoryBudget: 100 }), { kind: 'unsupported' });
});

test('ONNX Runtime takes over when a shader does not compile at the load', async (t) => {
  breakShaders(t);
  const session = await InferenceSession.create(linear, onGpu);
  assert.equal(session.engine, 'onnxruntime');
  await assertRunsLinear(session);
});

test('or in a run, with the feeds that each waiting call was made with', async (t) => {
  const session = await InferenceSession.create(readFileSync(join(refused, 'late.onnx')), onGpu);
  assert.equal(session.engine, 'weft');
  breakShaders(t);
  const x = new Tensor('float32', [0]);
  const runs = [1, 2, 3].map((value) => {
    x.data[0] = value;
    return session.run({ x });
  });
  x.dispose();
  assert.deepEqual(
    (await Promise.all(runs)).map(({ y }) => y.data[0]),
    [2, 3, 4],
  );
  assert.deepEqual([session.engine, await step(session)], ['onnxruntime', 42]);
  assert.equal(warnings(/because a shader did not compile/), 1);
  await session.release();
});

test('but not if the file has changed since Weft loaded it', async (t) => {
  const path = join(temporaryFolder(), 'model.onnx');
  cpSync(join(refused, 'late.onnx'), path);
  const session = await InferenceSession.create(path, onGpu);
  cpSync(join(refused, 'scaler.onnx'), path);
  breakShaders(t);
  await assert.rejects(step(session), /a shader did not compile/);
});

test('or the app has put the bytes to another use', async (t) => {
  const bytes = readFileSync(join(refused, 'late.onnx'));
  const session = await InferenceSession.create(bytes, onGpu);
  bytes.writeFloatLE(2, bytes.indexOf(Buffer.from(Float32Array.of(1).buffer)));
  breakShaders(t);
  await assert.rejects(step(session), /a shader did not compile/);
});

test('a session on ONNX Runtime loads from whatever one on Weft does', async () => {
  const [model, weights] = ['external.onnx', 'weights #1.bin'].map((name) => readFileSync(join(small, name)));
  const sources = [
    [join(small, 'external.onnx')],
    [`${server.url}/small/external.onnx`],
    [new Blob([model]), { externalData: [{ path: 'weights #1.bin', data: new Blob([weights]) }] }],
    [model, { externalData: [join(small, 'weights #1.bin')] }],
  ];
  for (const [source, options] of sources) {
    const session = await InferenceSession.create(source, { ...options, executionProviders: ['cpu'] });
    assert.equal(session.engine, 'onnxruntime');
    await assertRunsLinear(session);
  }
  await assert.rejects(
    InferenceSession.create(join(small, 'inner/escaping.onnx')),
    /not a file inside the model's folder/,
  );
});

test('and keeps the same promises about its calls', async () => {
  const session = await InferenceSession.create(linear);
  const cases = [1, 9, 2, 9].map(linearCase);
  const runs = cases.map(({ feeds }) => session.run(feeds, ['y']));
  for (const { feeds } of cases) feeds.x.data.fill(0);
  for (const [i, run] of runs.entries()) assert.deepEqual((await run).y.data, cases[i].y);
  for (const batch of [3, 1, 0, 40]) await assertRunsLinear(session, batch);

  const { feeds, y } = linearCase(2);
  const target = new Tensor(new Float32Array(64), [2, 32]);
  assert.deepEqual([(await session.run(feeds, { y: target })).y === target, target.data], [true, y]);
  await assert.rejects(session.run({}), { kind: 'bad-input', message: /'x'/ });
  await assert.rejects(session.run(feeds, { signal: AbortSignal.abort() }), { name: 'AbortError' });
  await assert.rejects(session.profile(feeds), { kind: 'unsupported' });
  await Promise.all([assertRunsLinear(session), session.release()]);
  await assert.rejects(session.run(feeds), /was released/);
});

test('it takes float16, and outputs that Weft left on the GPU', async () => {
  const half = await create('half.onnx');
  const { y } = await half.run({ x: new Tensor('float16', Uint16Array.of(0x3c00)) });
  assert.deepEqual([half.engine, new Uint16Array(y.data.buffer)[0]], ['onnxruntime', 0xbc00]);
  const first = await create('late.onnx', { preferredOutputLocation: 'gpu-buffer' });
  const { y: x } = await first.run({ x: new Tensor('float32', [40]) });
  assert.equal((await (await create('scaler.onnx')).run({ x })).y.data[0], 42);
});

test('on a real GPU, only a stream of tiny calls that asked for the CPU is handed over', async (t) => {
  const dawn = createDawn([]);
  const adapter = await dawn.requestAdapter();
  const info = { vendor: 'acme', architecture: '', description: 'a real GPU' };
  env.webgpu.adapter = Object.defineProperty(adapter, 'info', { value: info });
  t.after(() => {
    env.webgpu.adapter = undefined;
  });
  // Node crashes once an instance of Dawn is collected.
  globalThis.dawn = dawn;

  const stream = async (options, batchOf) => {
    const session = await InferenceSession.create(linear, options);
    assert.equal(session.engine, 'weft');
    for (let call = 0; call < 6; call++) {
      const batch = batchOf(call);
      await session.run({ x: new Tensor(new Float32Array(batch * 64), [batch, 64]) });
    }
    return session;
  };
  const staying = [
    await stream(onGpu, () => 1),
    await stream({}, (call) => 1 + (call % 2)),
    await stream({}, () => 5000),
  ];
  const tiny = await stream({ executionProviders: ['cpu'] }, () => 1);
  while (tiny.engine === 'weft') await assertRunsLinear(tiny, 1);
  await assertRunsLinear(tiny, 7);
  assert.deepEqual(
    staying.map(({ engine }) => engine),
    ['weft', 'weft', 'weft'],
  );
  assert.equal(warnings(/less work than a trip to the GPU/), 1);
});

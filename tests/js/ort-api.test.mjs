// ONNX Runtime's API, as its types declare it and as packages really use it.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { test } from 'node:test';
import * as weft from 'weft-onnx';
import { assertRunsLinear, fixtures, linearCase, root } from './support.mjs';

const { env, InferenceSession, Tensor } = weft;
const require = createRequire(import.meta.url);
const common = require('onnxruntime-common');
const small = fixtures('small');
const open = (name, options) => InferenceSession.create(join(small, `${name}.onnx`), options);

test('env.webgpu.device opens the device, and can be awaited before and after', async () => {
  assert.deepEqual({ ...env.webgpu }, { profiling: {} });
  assert.equal(env.webgpu.adapter, undefined);
  const device = await env.webgpu.device;
  const buffer = device.createBuffer({ size: 4, usage: 0x8c });
  device.queue.writeBuffer(buffer, 0, Float32Array.of(41));
  const { y } = await (await open('step')).run({ x: Tensor.fromGpuBuffer(buffer, { dims: [1] }) });
  assert.equal(y.data[0], 42);
  for (const again of [env.webgpu.device, await env.webgpu.device, await env.webgpu.device.then((same) => same)]) {
    assert.equal(again, device);
  }
  assert.ok(env.webgpu.adapter.features.has('shader-f16'));
});

/** The members of each interface in onnxruntime-common's declarations, inherited ones included. */
function declaredMembers() {
  const folder = join(root, 'node_modules/onnxruntime-common/dist/esm');
  const files = [
    'env',
    'inference-session',
    'onnx-model',
    'tensor',
    'tensor-conversion',
    'tensor-factory',
    'tensor-utils',
  ];
  const text = files.map((name) => readFileSync(join(folder, `${name}.d.ts`), 'utf8')).join('\n');
  const interfaces = new Map();
  for (const [, indent, name, header, body] of text.matchAll(
    /^( *)(?:export )?interface (\w+)(.*) \{\n((?:(?!\1\}).*\n)*)/gm,
  )) {
    const own = body.matchAll(new RegExp(`^${indent} {4}(?:readonly |get |set )?(?!new\\b)(\\w+)[?(<:]`, 'gm'));
    const bases = /extends (.*)/.exec(header.replace(/<.*?>/g, ''))?.[1].split(', ') ?? [];
    interfaces.set(name, { own: Array.from(own, ([, member]) => member), bases });
  }
  const membersOf = (name) => [...interfaces.get(name).own, ...interfaces.get(name).bases.flatMap(membersOf)];
  return membersOf;
}

test('every member of onnxruntime-common is offered, or else listed in the manual', async () => {
  const manual = readFileSync(join(root, 'docs/from-onnx-runtime.md'), 'utf8');
  const section = manual.slice(manual.indexOf("## ORT's JavaScript API")).split('\n## ')[0];
  const listed = new Set(Array.from(section.matchAll(/`(?:\w+\.)*(\w+)`/g), ([, name]) => name));
  const membersOf = declaredMembers();
  // An option is offered if Weft's own types name it.
  const types = ['types', 'env'].map((name) => readFileSync(join(root, `js/dist/types/${name}.d.ts`), 'utf8')).join();
  const settings = Object.fromEntries(Array.from(types.matchAll(/(\w+)\??:/g), ([, name]) => [name]));
  const surfaces = [
    [Object.keys(common), weft],
    [membersOf('InferenceSessionFactory'), InferenceSession],
    [membersOf('InferenceSession'), await open('step')],
    [membersOf('TensorConstructor'), Tensor],
    [membersOf('Tensor'), new Tensor([true])],
    [membersOf('Env'), { ...settings, ...env }],
    [membersOf('WebGpuFlags'), Object.create(env.webgpu, { powerPreference: {} })],
    [['WebAssemblyFlags', 'SessionOptions', 'RunOptions'].flatMap((name) => membersOf(name)), settings],
  ];
  assert.ok(surfaces.every(([members]) => members.length > 0));
  const missing = surfaces.flatMap(([members, owner]) =>
    members.filter((name) => !(name in owner || listed.has(name))),
  );
  assert.deepEqual(missing, []);
});

test("an app written against ONNX Runtime's types compiles", () => {
  const options = ['--ignoreConfig', '--noEmit', '--strict', '--module', 'nodenext', '--target', 'es2022'];
  execFileSync(join(root, 'node_modules/.bin/tsc'), [...options, 'tests/js/ort-app.ts'], {
    cwd: root,
    stdio: 'inherit',
  });
});

test('one element will do for a scalar, and keeps its shape as in ONNX Runtime', async () => {
  const session = await InferenceSession.create(join(fixtures('refused', 'dependent_models'), 'scalar.onnx'));
  const x = new Tensor('float32', [1, 2]);
  for (const dims of [[1], [], [1]]) {
    const { y, z } = await session.run({ x, by: new Tensor('float32', [3], dims) });
    assert.deepEqual([[...y.data], z.dims], [[3, 6], dims]);
  }
  await assert.rejects(session.run({ x, by: x }), /"by" is float32\[2\], but the model takes float32\[\]/);
});

test('a feed that the model lacks is ignored, with one warning', async (t) => {
  const warn = t.mock.method(console, 'warn', () => {});
  const session = await open('linear');
  const { feeds, y } = linearCase(1);
  for (const extra of [feeds.x, 'no tensor']) assert.deepEqual((await session.run({ ...feeds, extra })).y.data, y);
  assert.equal(warn.mock.callCount(), 1);
});

test('tensors survive Object.assign and postMessage, caches included', async () => {
  const session = await open('append');
  const fresh = new Tensor('float32', Array(12).fill(1), [1, 3, 1, 4]);
  let past = new Tensor('float32', [], [1, 3, 0, 4]);
  for (const copy of [(tensor) => Object.assign({}, tensor), structuredClone, structuredClone]) {
    past = copy((await session.run({ past, fresh })).present);
    assert.deepEqual(Object.keys(past).sort(), ['cpuData', 'data', 'dataLocation', 'dims', 'size', 'type']);
    assert.equal(past.cpuData, past.data);
  }
  assert.deepEqual([...past.data], Array(36).fill(2));
});

test('data that the app assigns is what gets fed', async () => {
  const session = await open('step');
  const x = new Tensor('float32', [0]);
  for (const [value, key] of ['data', 'cpuData'].entries()) {
    x[key] = Float32Array.of(10 + value);
    assert.equal((await session.run({ x })).y.data[0], 11 + value);
  }
});

test("instanceof holds both ways between Weft's tensors and onnxruntime-common's", async () => {
  const { y } = await (await open('step')).run({ x: new common.Tensor('float32', [1]) });
  assert.ok(y instanceof common.Tensor);
  for (const { Tensor: Other } of [common, await import('onnxruntime-common')])
    assert.ok(new Other([true]) instanceof Tensor);
  class Special extends Tensor {}
  const verdicts = [{ ...y } instanceof Tensor, null instanceof Tensor, y instanceof Special];
  assert.deepEqual([verdicts, new Special([true]) instanceof Special], [[false, false, false], true]);
});

test('a tensor on the GPU can be reshaped, and its data lasts until both are disposed of', async () => {
  const [linear, step] = [await open('linear', { preferredOutputLocation: 'gpu-buffer' }), await open('step')];
  const { feeds, y } = linearCase(2);
  const { y: matrix } = await linear.run(feeds);
  assert.throws(() => matrix.reshape([63]), /do not hold 64 elements/);
  const x = matrix.reshape([64]);
  matrix.dispose();
  matrix.dispose();
  await linear.run(linearCase(3).feeds);
  assert.equal(x.location, 'gpu-buffer');
  assert.deepEqual(
    (await step.run({ x })).y.data,
    y.map((value) => value + 1),
  );
  assert.deepEqual([await x.getData(true), x.dims], [y, [64]]);
});

test('terminate fails that run alone', async () => {
  const session = await open('linear');
  await assert.rejects(session.run(linearCase(1).feeds, { terminate: true }), { kind: 'aborted' });
  await assertRunsLinear(session);
});

test('kernels are reported between startProfiling and endProfiling, or by env.webgpu.profiling', async () => {
  const session = await open('linear');
  const seen = [];
  const count = async () => {
    await assertRunsLinear(session);
    return seen
      .splice(0)
      .filter(({ kernelName, startTime, endTime }) => /MatMul/.test(kernelName) && endTime > startTime).length;
  };
  env.webgpu.profiling.ondata = (data) => seen.push(data);
  session.startProfiling();
  const during = await count();
  session.endProfiling();
  const afterwards = await count();
  env.webgpu.profiling.mode = 'default';
  assert.deepEqual([during, afterwards, await count()], [1, 0, 1]);
  env.webgpu.profiling = {};
});

test('every subpath of onnxruntime-web resolves', () => {
  const { exports } = JSON.parse(readFileSync(join(root, 'node_modules/weft-ort-web/package.json')));
  for (const subpath of Object.keys(exports)) {
    const path = require.resolve(`weft-onnx${subpath.slice(1)}`);
    if (path.endsWith('.wasm')) assert.ok(WebAssembly.validate(readFileSync(path)));
  }
});

// Each script must also exit by itself, with nothing released.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { fixtures, NO_DRIVER, root, runScript } from './support.mjs';

const model = JSON.stringify(join(fixtures('small'), 'step.onnx'));
const step = `async ({ InferenceSession, Tensor }) =>
  (await (await InferenceSession.create(${model})).run({ x: new Tensor('float32', [41]) })).y.data[0]`;
const evaluate = (code, env) =>
  runScript(['--expose-gc', '-e', `(async () => { ${code} })().then((v) => console.log(JSON.stringify(v)))`], { env });

test('runs from CommonJS, and survives garbage collection', () => {
  const code = `const run = ${step}; await run(require('weft-onnx')); gc(); return run(require('weft-onnx'));`;
  assert.equal(evaluate(code), 42);
});

test('every subpath, module system and copy exports the same objects', () => {
  const code = `const first = require('weft-onnx');
    const others = await Promise.all(['', '/webgpu', '/wasm', '/all', '/jspi', '/webgl'].map((path) => import('weft-onnx' + path)));
    delete require.cache[require.resolve('weft-onnx')];
    others.push(others[0].default, require('weft-onnx'));
    return others.every((other) => ['InferenceSession', 'Tensor', 'env'].every((name) => other[name] === first[name]));`;
  assert.equal(evaluate(code), true);
});

test('runs in a worker', () => {
  const inner = `(${step})(require('weft-onnx')).then((y) => require('node:worker_threads').parentPort.postMessage(y))`;
  const code = `const worker = new (require('node:worker_threads').Worker)(${JSON.stringify(inner)}, { eval: true });
    return (await require('node:events').once(worker, 'message'))[0];`;
  assert.equal(evaluate(code), 42);
});

test('process.exit() waits for the shaders that are compiling', () => {
  const code = `const device = await require('weft-onnx').env.webgpu.device;
    const code = (n) => 'var<workgroup> x: u32; @compute @workgroup_size(1) fn main() {' + 'x += 1u;'.repeat(n) + '}';
    const modules = [3000, 3001, 3002, 3003].map((n) => device.createShaderModule({ code: code(n) }));
    for (const module of modules) device.createComputePipelineAsync({ layout: 'auto', compute: { module } });
    const { destroy } = device;
    device.destroy = () => (destroy.call(device), console.log('"destroyed"'));
    process.exit(0);`;
  assert.equal(evaluate(code), 'destroyed');
});

test('prefers an existing navigator.gpu, as in Deno', () => {
  const code = `const dawn = (await import('webgpu')).create([]);
    let asked = 0;
    const gpu = { requestAdapter: (options) => (asked++, dawn.requestAdapter(options)) };
    Object.defineProperty(globalThis, 'navigator', { value: { gpu } });
    return [await (${step})(require('weft-onnx')), asked];`;
  assert.deepEqual(evaluate(code), [42, 1]);
});

test("in a simulation of Electron's main process, Dawn is used only if it may map buffers", () => {
  const outcome = (setUp) =>
    evaluate(`process.versions.electron = '45.0.0'; ${setUp};
      const weft = require('weft-onnx');
      return [(await weft.devices()).length, await (${step})(weft).catch(({ message }) => message)];`);
  assert.deepEqual(outcome(''), [1, 42]);
  const [count, message] = outcome(`(await import('webgpu')).globals.GPUBuffer.prototype.getMappedRange = () => {
    throw new Error('External buffers are not allowed');
  }`);
  assert.equal(count, 0);
  assert.match(message, /run the model in a renderer/);
});

test('WEFT_BROWSER_LIKE hides subgroup matrices', () => {
  const code = `return (await require('weft-onnx').devices())[0].features.some((name) => name.includes('matrix'));`;
  const wide = { LP_NATIVE_VECTOR_WIDTH: '256' }; // lavapipe has matrices only for subgroups of eight.
  assert.deepEqual([evaluate(code, wide), evaluate(code, { ...wide, WEFT_BROWSER_LIKE: '1' })], [true, false]);
});

test('without an adapter, devices() is empty and the error says what to do', () => {
  const code = `const weft = require('weft-onnx');
    return [await weft.devices(), await (${step})(weft).catch(({ kind, message }) => kind + ': ' + message)];`;
  const [devices, error] = evaluate(code, NO_DRIVER);
  assert.deepEqual(devices, []);
  assert.match(error, /^device: no WebGPU adapter was found; install/);
});

test('a browser downloads at most 800 kB', () => {
  const [script, wasm] = ['web.mjs', 'weft.wasm'].map((name) => gzipSync(readFileSync(join(root, 'js/dist', name))));
  assert.ok(script.length + wasm.length <= 800_000, `${script.length} + ${wasm.length} bytes, gzipped`);
});

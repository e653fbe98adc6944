import assert from 'node:assert/strict';
import { test } from 'node:test';
import { create } from 'webgpu';
import { InferenceSession, Tensor } from 'weft-onnx';
import { testInHosts } from './hosts/check.mjs';
import { fixtures, importSource } from './support.mjs';

testInHosts('small');
// SwiftShader has no f16.
testInHosts('halves', ['Firefox', 'Deno']);
testInHosts('resnet', ['Deno']);

const WEBKIT = 'AppleWebKit/605.1.15 (KHTML, like Gecko)';
const NAVIGATORS = {
  node20: undefined,
  node22: { userAgent: 'Node.js/22', platform: 'MacIntel' },
  chrome: { userAgent: 'AppleWebKit/537.36 (KHTML, like Gecko) Chrome/156.0.0.0 Safari/537.36', platform: 'MacIntel' },
  headless: { userAgent: 'AppleWebKit/537.36 (KHTML, like Gecko) HeadlessChrome/156.0.0.0', platform: 'Linux x86_64' },
  safari: { userAgent: `${WEBKIT} Version/26.0 Safari/605.1.15`, platform: 'MacIntel' },
  chromeOnIos: { userAgent: `${WEBKIT} CriOS/156.0.0.0 Mobile/15E148 Safari/604.1`, platform: 'iPhone' },
  firefoxOnWindows: { userAgent: 'Gecko/20100101 Firefox/157.0', platform: 'Win32' },
  firefoxOnMac: { userAgent: 'Gecko/20100101 Firefox/157.0', platform: 'MacIntel' },
  denoOnLinux: { userAgent: 'Deno/2.8.0', platform: 'Linux x86_64' },
  denoOnMac: { userAgent: 'Deno/2.8.0', platform: 'MacIntel' },
};

test('each implementation of WebGPU gets its own workarounds, and Node none', async () => {
  const { implementationOf } = await importSource('gpu/implementation.ts');
  const those = (has) => Object.keys(NAVIGATORS).filter((name) => has(implementationOf(NAVIGATORS[name])));
  const serial = those(({ zeroesSerially }) => zeroesSerially);
  assert.deepEqual(serial, ['safari', 'chromeOnIos', 'firefoxOnWindows', 'firefoxOnMac', 'denoOnMac']);
  const slow = those(({ pollsSlowly }) => pollsSlowly);
  assert.deepEqual(slow, ['firefoxOnWindows', 'firefoxOnMac']);
  assert.deepEqual(
    those(({ pollsOnTimer }) => pollsOnTimer),
    ['chrome', 'headless'],
  );
  const capped = those(({ mostStorageBuffers }) => mostStorageBuffers === 29);
  assert.deepEqual(capped, ['firefoxOnMac', 'denoOnMac']);
});

test('Chromium is asked only around the expected end of a wait', async () => {
  const { nudging } = await importSource('gpu/waiting.ts');
  const ask = async (expected, answersNeeded) => {
    let asked = 0;
    let resolve;
    const promise = new Promise((end) => {
      resolve = end;
    });
    const device = { pushErrorScope() {}, popErrorScope: async () => ++asked === answersNeeded && resolve() };
    await nudging(device, answersNeeded ? promise : new Promise(setImmediate), expected);
    return asked;
  };
  assert.ok((await ask(0, 1)) >= 1);
  assert.equal(await ask(2000, 0), 0);
});

test('prompting goes on until the work ends, and no longer', async () => {
  const { prompting } = await importSource('gpu/waiting.ts');
  let [submissions, scopes, finish] = [0, 0];
  const device = {
    pushErrorScope: () => scopes++,
    popErrorScope: () => new Promise((resolve) => setImmediate(resolve, scopes--)),
    queue: { submit: () => ++submissions === 3 && finish('mapped') },
  };
  const work = new Promise((resolve) => {
    finish = resolve;
  });
  assert.equal(await prompting(device, work), 'mapped');
  await new Promise((resolve) => setTimeout(resolve, 20));
  assert.deepEqual([submissions, scopes], [3, 0]);
});

test('a device that follows a lost one gets half the work in a submission, unless the app destroyed it', async () => {
  // Dawn's null backend computes nothing.
  globalThis.dawn = create(['backend=null']);
  const model = `${fixtures('cubic', 'host_models')}/model.onnx`;
  const dispatchesUntilLost = async (reason) => {
    const device = await (await globalThis.dawn.requestAdapter()).requestDevice();
    let lose;
    const lost = new Promise((resolve) => {
      lose = resolve;
    });
    Object.defineProperty(device, 'lost', { value: lost });
    const session = await InferenceSession.create(model, { executionProviders: [{ name: 'webgpu', device }] });
    await session.run({ x: new Tensor('float32', new Float32Array(4096), [4096, 1]) });
    const { dispatches } = session.stats();
    await session.release();
    lose({ reason, message: '' });
    return dispatches;
  };
  const usual = await dispatchesUntilLost('destroyed');
  assert.equal(await dispatchesUntilLost('unknown'), usual);
  assert.ok((await dispatchesUntilLost('destroyed')) > usual);
});

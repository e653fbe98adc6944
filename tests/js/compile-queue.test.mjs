import assert from 'node:assert/strict';
import { test } from 'node:test';
import { importSource } from './support.mjs';

const { CompileQueue } = await importSource('platform/compile-queue.ts');

const OWN = {};
const pause = () => new Promise((resolve) => setTimeout(resolve, 100));

/** Queues shaders numbered 100 to 109, each longer than the last, which the device in use does not finish until `finish` is called. */
function stall(spare, compileOnHelper) {
  const queue = new CompileQueue(OWN, spare);
  const started = [];
  let release;
  const released = new Promise((resolve) => {
    release = resolve;
  });
  const compile = (size) => (device) => {
    if (device !== OWN) return compileOnHelper(size);
    started.push(size);
    return released.then(() => (size === 109 ? Promise.reject(new Error('refused')) : size));
  };
  const pipelines = Array.from({ length: 10 }, (_, i) =>
    queue.add(compile(100 + i), 100 * (100 + i)).catch(() => 'failed'),
  );
  const finish = async () => {
    release();
    assert.deepEqual(await Promise.all(pipelines), [100, 101, 102, 103, 104, 105, 106, 107, 108, 'failed']);
  };
  return { started, finish };
}

test('a few shaders are in flight at a time: the longest, and behind them the shortest', async () => {
  const { started, finish } = stall({ count: 0 }, assert.fail);
  await pause();
  assert.deepEqual(started, [109, 108, 100, 101, 102]);
  await finish();
});

test('a helper takes the longest that wait, outlasts errors, and is destroyed', async () => {
  const taken = [];
  let stalled;
  await new Promise((destroy) => {
    stalled = stall({ count: 1, open: async () => ({ destroy }) }, async (size) => {
      taken.push(size);
      if (size === 106) throw new Error('refused');
    });
  });
  assert.deepEqual(taken, [107, 106, 105, 104, 103]);
  await stalled.finish();
});

test('a quick queue opens no device, and one that will not open is tried once', async () => {
  let opened = 0;
  const open = () => Promise.reject(new Error(`no device ${++opened}`));
  await stall({ count: 1, open }, assert.fail).finish();
  await pause();
  assert.equal(opened, 0);
  const { finish } = stall({ count: 1, open }, assert.fail);
  while (opened === 0) await pause();
  await pause();
  await finish();
  assert.equal(opened, 1);
});

test('tiny shaders start first, as they came', async () => {
  const queue = new CompileQueue(OWN, { count: 0 });
  const started = [];
  await Promise.all([2000, 9000, 1000, 3000, 20_000].map((size) => queue.add(async () => started.push(size), size)));
  assert.deepEqual(started, [2000, 1000, 3000, 20_000, 9000]);
});

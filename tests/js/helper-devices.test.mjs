import assert from 'node:assert/strict';
import { test } from 'node:test';
import { importSource } from './support.mjs';

const { HelperDevices } = await importSource('gpu/helper-devices.ts');

/** Queues ten pipelines that the device in use does not finish until `finish` is called. */
function stall(spare, compile) {
  const helpers = new HelperDevices(spare);
  let finish;
  const compiled = new Promise((resolve) => {
    finish = resolve;
  });
  for (let i = 0; i < 10; i++) helpers.assist((device) => compile(i, device), 1000, compiled);
  return finish;
}

test('a helper takes a slow queue from its end, outlasts errors, and is destroyed', async () => {
  const taken = [];
  let finish;
  await new Promise((destroy) => {
    finish = stall({ count: 1, open: async () => ({ destroy }) }, async (i) => {
      taken.push(i);
      if (i === 8) throw new Error('refused');
    });
  });
  finish();
  assert.deepEqual(taken, [9, 8, 7, 6, 5, 4, 3, 2]);
});

test('a quick queue opens no device, and one that will not open is tried once', async () => {
  let opened = 0;
  const pause = () => new Promise((resolve) => setTimeout(resolve, 100));
  const open = () => Promise.reject(new Error(`no device ${++opened}`));
  stall({ count: 1, open }, assert.fail)();
  await pause();
  assert.equal(opened, 0);
  const finish = stall({ count: 1, open }, assert.fail);
  while (opened === 0) await pause();
  await pause();
  finish();
  assert.equal(opened, 1);
});

// Plans for new sizes and tuning, which a session sees to between calls.
import assert from 'node:assert/strict';
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { InferenceSession } from 'weft-onnx';
import { assertRunsLinear, fixtures, openPage, root, serve } from './support.mjs';

const small = fixtures('small');
const linear = join(small, 'linear.onnx');
process.env.WEFT_TUNING = mkdtempSync(join(tmpdir(), 'weft-tuning-'));
after(() => rmSync(process.env.WEFT_TUNING, { recursive: true }));

test('a new size compiles nothing in its call, and gets a plan in idle time', async () => {
  const session = await InferenceSession.create(linear);
  await assertRunsLinear(session, 8);
  const before = session.stats();
  await assertRunsLinear(session, 1500);
  assert.deepEqual([session.stats().variants, session.stats().pipelines], [before.variants, before.pipelines]);
  while (session.stats().variants === before.variants) await sleep(20);
  await assertRunsLinear(session, 1500);
  await session.release();
});

test('a repeatable session compiles in the call', async () => {
  const session = await InferenceSession.create(linear, { repeatable: true });
  await assertRunsLinear(session, 8);
  const { variants } = session.stats();
  await assertRunsLinear(session, 1500);
  assert.equal(session.stats().variants, variants + 1);
  await session.release();
});

test('tuning can be aborted, leaves results right, and is remembered in a file', async () => {
  const session = await InferenceSession.create(linear);
  await assertRunsLinear(session, 40);
  await assert.rejects(session.tune({ signal: AbortSignal.timeout(1) }), { name: 'TimeoutError' });
  await session.tune();
  await assertRunsLinear(session, 40);
  await session.release();
  const records = () => readdirSync(process.env.WEFT_TUNING).filter((name) => !name.includes('.'));
  while (records().length === 0) await sleep(20);
  assert.match(readFileSync(join(process.env.WEFT_TUNING, records()[0]), 'utf8'), /^weft .*\n[0-9a-f]{16} matmul_/);
});

test('a browser remembers it too, so that a later page times nothing', async (t) => {
  const server = await serve({ small, dist: join(root, 'js/dist') });
  const { page, close } = await openPage(server.url);
  t.after(() => close().finally(server.close));
  const pipelinesOfTuning = () =>
    page.evaluate(async () => {
      const { InferenceSession, Tensor } = await import('/dist/web.mjs');
      const session = await InferenceSession.create('/small/linear.onnx', { freeDimensionOverrides: { batch: 40 } });
      await session.run({ x: new Tensor('float32', new Float32Array(40 * 64), [40, 64]) });
      const { pipelines } = session.stats();
      await session.tune();
      while (!(await caches.has('weft-tuning')) || (await (await caches.open('weft-tuning')).keys()).length === 0);
      return session.stats().pipelines - pipelines;
    });
  assert.ok((await pipelinesOfTuning()) > 0);
  await page.reload();
  assert.equal(await pipelinesOfTuning(), 0);
});

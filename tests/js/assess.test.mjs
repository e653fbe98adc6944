import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { assess, env, InferenceSession, Tensor } from 'weft-onnx';
import { assertRunsLinear, fixtures, root, serve } from './support.mjs';

const small = fixtures('small');
const linear = join(small, 'linear.onnx');
const fixed = { freeDimensionOverrides: { batch: 2 }, seconds: 0.1 };

/** Gives the device that sessions share. */
async function sharedDevice() {
  await (await InferenceSession.create(join(small, 'step.onnx'))).release();
  return env.webgpu.device;
}

test('bytes, Blobs, paths, URLs and a weightless copy give the same plan', async (t) => {
  const server = await serve({ small });
  t.after(server.close);
  const options = { profile: 'phone', batch: 5 };
  const answers = ({ model: _model, fetched: _fetched, weightless: _weightless, ...rest }) => rest;
  const first = await assess(linear, { ...options, weightless: true });
  assert.deepEqual([first.runs, first.dims, first.basis.weightBytes], [true, { batch: 5 }, 'computed']);
  assert.ok(first.weightless.length < 1000 && first.largestBatch > 5);
  const bytes = readFileSync(linear);
  for (const model of [bytes, new Blob([bytes]), `${server.url}/small/linear.onnx`, first.weightless]) {
    assert.deepEqual(answers(await assess(model, options)), answers(first));
  }
});

test('it frees every buffer, and the real load compiles nothing and allocates what was planned', async (t) => {
  const device = await sharedDevice();
  const created = t.mock.method(device, 'createBuffer');
  const compiled = t.mock.method(device, 'createComputePipelineAsync');
  await assess(linear, fixed);
  assert.ok(compiled.mock.callCount() > 0);

  // The device keeps what it needs for any session, so only a second assessment shows a leak.
  created.mock.resetCalls();
  const destroyed = t.mock.method(bufferPrototype(device), 'destroy');
  const result = await assess(linear, fixed);
  const freed = new Set(destroyed.mock.calls.map((call) => call.this));
  assert.ok(created.mock.calls.every((call) => freed.has(call.result)));

  compiled.mock.resetCalls();
  const session = await InferenceSession.create(linear, fixed);
  t.after(() => session.release());
  await assertRunsLinear(session, 2);
  assert.equal(compiled.mock.callCount(), 0);
  for (const key of ['weightBytes', 'activationBytes', 'peakBytes']) assert.equal(session.stats()[key], result[key]);
});

function bufferPrototype(device) {
  const buffer = Object.getPrototypeOf(device).createBuffer.call(device, { size: 4, usage: 8 });
  buffer.destroy();
  return Object.getPrototypeOf(buffer);
}

test('the runs that it times pass through tensors of JavaScript, as those of an app do', async (t) => {
  const assemble = t.mock.method(Tensor, 'assemble');
  await assess(linear, fixed);
  const tensors = assemble.mock.calls.map(({ result }) => result);
  assert.ok(tensors.length > 2 && tensors.every(({ dims }) => dims[0] === 2));
});

test('a refused allocation is a verdict, and the device goes on working', async (t) => {
  const device = await sharedDevice();
  const create = device.createBuffer.bind(device);
  const greedy = t.mock.method(device, 'createBuffer', (wanted) =>
    create(wanted.size >= 1 << 20 ? { ...wanted, size: 2 ** 50 } : wanted),
  );
  const { runs, verdict } = await assess(linear, { batch: 50_000 });
  greedy.mock.restore();
  assert.equal(runs, false);
  assert.match(verdict, /will not run.*cannot allocate/);
  const session = await InferenceSession.create(linear);
  t.after(() => session.release());
  await assertRunsLinear(session);
  assert.equal(env.webgpu.device, device);
});

test('it can be aborted while it reads and while it measures', async (t) => {
  const reading = new AbortController();
  const server = await serve({ small }, { intercept: () => reading.abort() ?? true });
  t.after(server.close);
  await assert.rejects(assess(`${server.url}/small/linear.onnx`, { signal: reading.signal }), { name: 'AbortError' });

  const measuring = new AbortController();
  const { queue } = await sharedDevice();
  const submit = queue.submit.bind(queue);
  const submitted = t.mock.method(queue, 'submit', (work) => {
    if (submitted.mock.callCount() === 10) measuring.abort();
    submit(work);
  });
  await assert.rejects(assess(linear, { signal: measuring.signal }), { name: 'AbortError' });
  assert.ok(submitted.mock.callCount() < 15);
});

test('it takes a saved profile, and refuses bad options and files', async () => {
  const saved = JSON.parse(execFileSync(process.execPath, [join(root, 'js/dist/cli.js'), 'devices', '--json']));
  assert.equal((await assess(linear, { profile: saved })).device, saved[0].name);
  for (const options of [{ profile: 'toaster' }, { profile: {} }, { tokens: -1 }, { seconds: Number.NaN }]) {
    await assert.rejects(assess(linear, options), { kind: 'bad-input' });
  }
  await assert.rejects(assess([]), { kind: 'bad-input' });
  for (const model of ['hf:owner', join(small, 'none.onnx'), new TextEncoder().encode('<html>')]) {
    await assert.rejects(assess(model, { planOnly: true }), { kind: 'bad-model' });
  }
});

import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { InferenceSession } from 'weft-onnx';
import { assertRunsLinear, assertRunsLookup, fixtures, serve } from './support.mjs';

const folder = fixtures('small');
const path = (name) => join(folder, name);
const { create } = InferenceSession;
const WEIGHTS = 'weights #1.bin';

async function served(t) {
  const server = await serve({ small: folder });
  t.after(server.close);
  return (name) => `${server.url}/small/${name}`;
}

test('loads from a path, a file URL, bytes and a Blob', async () => {
  const bytes = readFileSync(path('lookup.onnx'));
  const padded = new Uint8Array(new SharedArrayBuffer(bytes.length + 10));
  padded.set(bytes, 3);
  const ways = [
    [path('lookup.onnx')],
    [pathToFileURL(path('lookup.onnx'))],
    [bytes],
    [new Uint8Array(bytes).buffer],
    [padded.buffer, 3, bytes.length, {}],
    [new Blob([bytes])],
  ];
  for (const way of ways) await assertRunsLookup(await create(...way));
});

test('finds external data beside the model or in externalData', async (t) => {
  const url = await served(t);
  const model = readFileSync(path('external.onnx'));
  const data = readFileSync(path(WEIGHTS));
  await assertRunsLinear(await create(path('external.onnx')));
  await assertRunsLinear(await create(url('external.onnx')));
  for (const entry of [{ path: WEIGHTS, data }, { path: `./${WEIGHTS}`, data: new Blob([data]) }, path(WEIGHTS)]) {
    await assertRunsLinear(await create(model, { externalData: [entry] }));
  }
});

test('a file that cannot be loaded gets an error that says why', async (t) => {
  const url = await served(t);
  const external = readFileSync(path('external.onnx'));
  const cases = [
    [[new TextEncoder().encode('<!doctype html><p>Not found')], /not an ONNX model/],
    [[new Uint8Array(0)], /ONNX|empty/],
    [[readFileSync(path('lookup.onnx')).subarray(0, 1 << 20)], /again/],
    [[path('absent.onnx')], /cannot read .*absent.onnx/],
    [[folder], /not a file/],
    [[url('absent.onnx')], /absent.onnx.*404/],
    [[external], /"weights #1.bin"; pass that file in the option externalData/],
    [[external, { externalData: [{ path: WEIGHTS, data: new Uint8Array(200) }] }], /weights #1.bin/],
    [[path('inner/escaping.onnx')], /outside|\.\./],
  ];
  for (const [args, message] of cases) await assert.rejects(create(...args), { kind: 'bad-model', message });
  await assert.rejects(create(42), /pass a path, a URL, bytes or a Blob/);
});

test('progress rises to the size of the weights', async () => {
  const reports = [];
  await create(path('lookup.onnx'), { onProgress: (report) => reports.push(report) });
  const total = 5 * ((3 << 20) + 1);
  assert.deepEqual(reports.at(-1), { loaded: total, total });
  assert.ok(reports.length > 1 && reports.every(({ loaded }, i) => i === 0 || loaded >= reports[i - 1].loaded));
});

test('no file stays open after a load, whether or not it succeeds', {
  skip: process.platform !== 'linux',
}, async () => {
  const openFiles = () => setTimeout(200).then(() => readdirSync('/proc/self/fd').length);
  const before = await openFiles();
  for (let i = 0; i < 10; i++) {
    await create(path('external.onnx'));
    await assert.rejects(create(path(WEIGHTS)));
  }
  assert.ok((await openFiles()) <= before);
});

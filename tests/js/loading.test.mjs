import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { gzipSync } from 'node:zlib';
import { InferenceSession, Tensor } from 'weft-onnx';
import { assertRunsLinear, fixtures, serve } from './support.mjs';

const folder = fixtures('small');
const path = (name) => join(folder, name);
const { create } = InferenceSession;
const WEIGHTS = 'weights #1.bin';

async function served(t, options) {
  const server = await serve({ small: folder }, options);
  t.after(server.close);
  return (name) => `${server.url}/small/${name}`;
}

/** Reads both tables at their ends and around the joins of the pieces that they travel in. */
async function assertRunsLookup(session) {
  const rows = [0, (1 << 20) - 1, 1 << 20, (2 << 20) + 1, 3 << 20];
  const { wide, narrow } = await session.run({ index: new Tensor('int64', rows) });
  assert.deepEqual([[...wide.data], [...narrow.data]], [rows, rows.map((row) => row % 251)]);
  await session.release();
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

test('loads from a server with ranges, without them, and with compression', async (t) => {
  const compress = (_, response, file) =>
    response.writeHead(200, { 'Content-Encoding': 'gzip' }).end(gzipSync(readFileSync(file), { level: 1 }));
  for (const options of [{ ranges: true }, { ranges: false }, { intercept: compress }]) {
    await assertRunsLookup(await create((await served(t, options))('lookup.onnx')));
  }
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

test('a download that breaks off is an error', async (t) => {
  const intercept = (request, response, file) => {
    const bytes = readFileSync(file);
    if (request.headers.range) return false;
    response.writeHead(200, { 'Content-Length': bytes.length });
    response.write(bytes.subarray(0, 5 << 20), () => response.destroy());
    return true;
  };
  await assert.rejects(create((await served(t, { intercept }))('lookup.onnx')), /cannot read .*lookup.onnx/);
});

test('progress rises to the size of the weights', async () => {
  const reports = [];
  await create(path('lookup.onnx'), { onProgress: (report) => reports.push(report) });
  const total = 5 * ((3 << 20) + 1);
  assert.deepEqual(reports.at(-1), { loaded: total, total });
  assert.ok(reports.length > 1 && reports.every(({ loaded }, i) => i === 0 || loaded >= reports[i - 1].loaded));
});

test('aborting a load ends its stalled download', async (t) => {
  const controller = new AbortController();
  let hungUp;
  const intercept = (request, response) => {
    // The graph's end lies behind the weights, and is asked for while none of the download has come.
    if (/=\d{8}/.test(request.headers.range)) setTimeout(100).then(() => controller.abort());
    if (request.headers.range) return false;
    response.writeHead(200).flushHeaders();
    hungUp = new Promise((resolve) => response.on('close', resolve));
    return true;
  };
  const url = (await served(t, { intercept }))('lookup.onnx');
  await assert.rejects(create(url, { signal: controller.signal }), { name: 'AbortError' });
  await hungUp;
  await assert.rejects(create(path('linear.onnx'), { signal: controller.signal }), { name: 'AbortError' });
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

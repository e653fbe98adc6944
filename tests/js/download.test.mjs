import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { globals } from 'webgpu';
import { env, InferenceSession } from 'weft-onnx';
import { assertRunsLookup, fixtures, serve } from './support.mjs';

const folder = fixtures('small');
const path = (name) => join(folder, name);
const bytes = readFileSync(path('lookup.onnx'));
const { create } = InferenceSession;

async function served(t, options) {
  const server = await serve({ small: folder }, options);
  t.after(server.close);
  return (name) => `${server.url}/small/${name}`;
}

const load = async (t, options) => create((await served(t, options))('lookup.onnx'));

/** Answers the requests for the file's whole or its rest, one with each of `replies`, and leaves later ones alone. */
function inTurn(...replies) {
  const starts = [];
  const intercept = ({ headers }, response) => {
    if (/-\d/.test(headers.range)) return false;
    starts.push(Number(/\d+/.exec(headers.range)?.[0] ?? 0));
    const reply = replies[starts.length - 1];
    reply?.(response, starts.at(-1));
    return reply !== undefined;
  };
  return { intercept, starts };
}

/** Sends the file up to `end`, and then does `last`. */
const upTo =
  (end, last, more = {}) =>
  (response, start) => {
    const range = start > 0 && { 'Content-Range': `bytes ${start}-${bytes.length - 1}/${bytes.length}` };
    response.writeHead(range ? 206 : 200, { 'Content-Length': bytes.length - start, ...range, ...more });
    response.write(bytes.subarray(start, end), () => last(response));
  };
// The pause lets the client read what was sent.
const breakOff = (response) => setTimeout(100).then(() => response.destroy());
const stall = () => {};
const status = (code) => (response) => response.writeHead(code).end();

test('loads from a server with ranges, without them, and with compression', async (t) => {
  const compress = (_, response, file) =>
    response.writeHead(200, { 'Content-Encoding': 'gzip' }).end(gzipSync(readFileSync(file), { level: 1 }));
  for (const options of [{ ranges: true }, { ranges: false }, { intercept: compress }]) {
    await assertRunsLookup(await create((await served(t, options))('lookup.onnx')));
  }
});

test('pipelines compile before the weights have come', async (t) => {
  let sendRest;
  const holdBack = (response) => {
    response.writeHead(200).flushHeaders();
    sendRest = () => response.writableEnded || response.end(bytes);
  };
  const { createComputePipelineAsync } = globals.GPUDevice.prototype;
  t.mock.method(globals.GPUDevice.prototype, 'createComputePipelineAsync', function (descriptor) {
    return createComputePipelineAsync.call(this, descriptor).finally(sendRest);
  });
  const server = inTurn(holdBack);
  await assertRunsLookup(await load(t, server));
  assert.deepEqual(server.starts, [0]);
});

test('a download that breaks, stalls or meets a busy server goes on where it stopped', async (t) => {
  env.weft.stallMs = 1000;
  t.after(() => delete env.weft.stallMs);
  const server = inTurn(stall, upTo(1_000_001, breakOff), status(503), upTo(5_000_003, stall), upTo(9e6, breakOff));
  await assertRunsLookup(await load(t, server));
  assert.ok(server.starts.at(-1) > 5e6, `${server.starts}`);
});

test('a server without ranges sends the start again, which is skipped', async (t) => {
  await assertRunsLookup(await load(t, { ...inTurn(upTo(5_000_003, breakOff)), ranges: false }));
});

test('a download that cannot go on gets an error that says why', async (t) => {
  const tagged = (ETag) => upTo(5e6, breakOff, { ETag });
  const misplaced = upTo(9e6, breakOff, { 'Content-Range': `bytes 8000000-8999999/${bytes.length}` });
  const cases = [
    [[tagged('"1"'), ...Array(3).fill(status(502))], /broke off after \d+ bytes: the server answered HTTP 502/],
    [[tagged('"1"'), tagged('"2"')], /changed on the server/],
    [[tagged('"1"'), misplaced], /range that was not asked for/],
    [[tagged('"1"'), status(403)], /answered HTTP 403/],
  ];
  for (const [replies, message] of cases) {
    await assert.rejects(load(t, inTurn(...replies)), { kind: 'bad-model', message });
  }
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

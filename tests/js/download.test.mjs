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
process.env.WEFT_SKIP_PAUSES = '1';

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
  (end, last, more = { ETag: '"1"' }, content = bytes) =>
  (response, start) => {
    const range = start > 0 && { 'Content-Range': `bytes ${start}-${bytes.length - 1}/${bytes.length}` };
    response.writeHead(range ? 206 : 200, { 'Content-Length': bytes.length - start, ...range, ...more });
    response.write(content.subarray(start, end), () => last(response));
  };
// The pause lets the client read what was sent.
const breakOff = (response) => setTimeout(100).then(() => response.destroy());
const stall = () => {};
const status = (code, headers) => (response) => response.writeHead(code, headers).end();
const finish = (response) => response.end();
const altered = (at) => Buffer.from(bytes).fill(7, at, at + 4);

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
  const faults = [stall, upTo(1_000_001, breakOff), status(503), upTo(5_000_003, stall), upTo(9e6, breakOff)];
  const server = inTurn(...faults, upTo(Infinity, finish));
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
    [[tagged('"1"'), ...Array(20).fill(status(502))], /broke off after \d+ bytes: the server answered HTTP 502/],
    [[tagged('"1"'), tagged('"2"')], /changed on the server/],
    [[tagged('"1"'), misplaced], /range that was not asked for/],
    [[tagged('"1"'), status(403)], /answered HTTP 403.*headers/],
    [[status(429, { 'Retry-After': '3600' })], /HTTP 429, and asks for a pause of 3600 s; try again later/],
  ];
  for (const [replies, message] of cases) {
    await assert.rejects(load(t, inTurn(...replies)), { kind: 'bad-model', message });
  }
});

test('where the server names no version, a broken download starts again and is compared', async (t) => {
  const same = inTurn(upTo(5e6, breakOff, {}));
  await assertRunsLookup(await load(t, same));
  assert.deepEqual(same.starts, [0, 0]);

  const now = new Date().toUTCString();
  const fresh = { 'Last-Modified': now, Date: now };
  const other = (headers) => upTo(Infinity, finish, headers, altered(1e6));
  const cases = [
    [upTo(5e6, breakOff, {}), other({})],
    [upTo(5e6, breakOff, fresh), other(fresh)],
    [upTo(5e6, breakOff), other({}), other({})],
  ];
  for (const replies of cases) await assert.rejects(load(t, inTurn(...replies)), /changed on the server/);
});

test('ranges of another version than the download are noticed', async (t) => {
  // The graph's name, which lies before the weights, and comes by range while the download is held back.
  const other = Buffer.from(bytes).fill('x', bytes.indexOf('lookup'), bytes.indexOf('lookup') + 1);
  let sendRest;
  const intercept = ({ headers }, response) => {
    if (/=\d{8}/.test(headers.range)) sendRest();
    if (headers.range) return false;
    response.writeHead(200).flushHeaders();
    sendRest = () => response.writableEnded || response.end(other);
    return true;
  };
  await assert.rejects(load(t, { intercept }), /changed on the server/);
});

/** Records the pauses between attempts, and skips them. */
function recordPauses(t) {
  const pauses = [];
  const { setTimeout: original } = globalThis;
  delete process.env.WEFT_SKIP_PAUSES;
  t.after(() => Object.assign(process.env, { WEFT_SKIP_PAUSES: '1' }));
  t.mock.method(globalThis, 'setTimeout', (action, milliseconds, ...rest) => {
    const isPause = /\bat pause\b/.test(new Error().stack);
    if (isPause) pauses.push(milliseconds / 1000);
    return original(action, isPause ? 0 : milliseconds, ...rest);
  });
  return pauses;
}

test('a download outlasts an outage of 30 s, and waits as long as the server asks', async (t) => {
  const pauses = recordPauses(t);
  const hangUp = (response) => response.destroy();
  await assertRunsLookup(
    await load(
      t,
      inTurn(
        ...Array(6)
          .fill([hangUp, status(503)])
          .flat(),
      ),
    ),
  );
  assert.ok(pauses.reduce((sum, pause) => sum + pause) > 30, `${pauses}`);

  pauses.length = 0;
  const dated = { Date: new Date(1e12).toUTCString(), 'Retry-After': new Date(1e12 + 50_000).toUTCString() };
  const replies = [
    status(503, { RateLimit: '"resolvers";r=9;t=200' }),
    status(429, { 'Retry-After': '7' }),
    status(503, dated),
    status(429, { RateLimit: '"api";r=9;t=290, "resolvers";r=0;t=120' }),
  ];
  await assertRunsLookup(await load(t, inTurn(...replies)));
  assert.deepEqual(pauses, [0.25, 7, 50, 120]);
});

test('a missing file or host fails without a long wait', async (t) => {
  const pauses = recordPauses(t);
  await assert.rejects(load(t, inTurn(status(404))), /HTTP 404/);
  assert.deepEqual(pauses, []);
  const cause = Object.assign(new Error('getaddrinfo ENOTFOUND'), { code: 'ENOTFOUND' });
  t.mock.method(globalThis, 'fetch', () => Promise.reject(new TypeError('fetch failed', { cause })));
  await assert.rejects(load(t), /ENOTFOUND/);
  assert.deepEqual(pauses, [0.25, 0.5]);
});

test('a model that starts again after its first weights were uploaded and dropped is whole', async (t) => {
  let uploaded;
  const afterUploads = (response) => new Promise((resolve) => (uploaded = resolve)).then(() => response.destroy());
  const { submit } = globals.GPUQueue.prototype;
  let submissions = 0;
  t.mock.method(globals.GPUQueue.prototype, 'submit', function (commands) {
    if (++submissions === 2) uploaded();
    return submit.call(this, commands);
  });
  const again = (response) => upTo(Infinity, finish)(response, 0);
  const server = inTurn(upTo(9e6, afterUploads), again);
  await assertRunsLookup(await load(t, server));
  assert.equal(server.starts.length, 2);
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

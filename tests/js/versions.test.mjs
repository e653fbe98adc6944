// A session has one version of its model: that of the time of `create`.
import assert from 'node:assert/strict';
import { cpSync, mkdtempSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { env, InferenceSession, Tensor } from 'weft-onnx';
import { fixtures } from './support.mjs';

const folder = fixtures('taking', 'loading_models');
const contentOf = (scale, name) => readFileSync(join(folder, `${scale}`, name));
const { create } = InferenceSession;
process.env.WEFT_SKIP_PAUSES = '1';

/** The weights' scale, as each branch has it. */
async function scalesOf(session) {
  const x = new Tensor(new Float32Array(64).fill(1), [1, 64]);
  const sum = async (flag) => (await session.run({ flag: new Tensor('bool', [flag], []), x })).y.data[0];
  return [(await sum(true)) / 64, (await sum(false)) / 128];
}

function copyOfModel(t) {
  const temporary = mkdtempSync(join(tmpdir(), 'weft-'));
  t.after(() => rmSync(temporary, { recursive: true }));
  cpSync(join(folder, '1/branches.onnx'), join(temporary, 'm.onnx'));
  return join(temporary, 'm.onnx');
}

/** Serves the model of `site.scale`, at any path. On a hub, the commits aaaaaaa1 and aaaaaaa3 name the two. */
async function host(t, { isHub = false, tags = false, before } = {}) {
  const site = { scale: 1, requests: [] };
  const server = createServer((request, response) => {
    site.requests.push(request);
    if (before?.(request, response, site)) return;
    const scale = /aaaaaaa(\d)/.exec(request.url)?.[1] ?? site.scale;
    const content = contentOf(scale, request.url.split('/').at(-1));
    const tag = tags && { ETag: `"${content.reduce((sum, byte) => sum + byte)}"` };
    response.writeHead(200, { ...tag, ...(isHub && { 'X-Repo-Commit': `aaaaaaa${scale}` }) }).end(content);
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  t.after(() => server.close().closeAllConnections());
  site.url = process.env.HF_ENDPOINT = `http://127.0.0.1:${server.address().port}`;
  delete process.env.HF_TOKEN;
  return site;
}

const updateBeforeLastFile = (_request, _response, site) => {
  const isAsked = (name) => site.requests.some(({ url }) => url.endsWith(name));
  if (isAsked('/first') && isAsked('/second')) site.scale = 3;
};

test('weights behind a branch are loaded and reported by the end of create', async (t) => {
  const bytes = contentOf(1, 'branches.onnx');
  const reports = [];
  const fromBytes = await create(bytes, { onProgress: (report) => reports.push(report) });
  const total = 2 * 64 * 64 * 4;
  assert.deepEqual([reports.at(-1), fromBytes.stats().weightBytes], [{ loaded: total, total }, total]);
  bytes.fill(0);
  assert.deepEqual(await scalesOf(fromBytes), [1, 1]);
  assert.equal(fromBytes.stats().weightBytes, total);

  const path = copyOfModel(t);
  const fromFile = await create(path);
  writeFileSync(path, contentOf(3, 'branches.onnx'));
  assert.deepEqual(await scalesOf(fromFile), [1, 1]);
});

test('a file that is overwritten while it loads fails the load', async (t) => {
  const path = copyOfModel(t);
  utimesSync(path, 1000, 1000);
  const onProgress = () => writeFileSync(path, contentOf(3, 'branches.onnx'));
  await assert.rejects(create(path, { onProgress }), { kind: 'bad-model', message: /changed while it was read/ });
});

test('after a lost device, only the same model is loaded again', async (t) => {
  const path = copyOfModel(t);
  utimesSync(path, 1000, 1000);
  const [site, tagged, hub] = [await host(t), await host(t, { tags: true }), await host(t, { isHub: true })];
  const models = [path, ...[site, tagged].flatMap(({ url }) => [`${url}/branches.onnx`, `${url}/external.onnx`])];
  const [pinned, ...sessions] = await Promise.all(['hf:o/n/external.onnx', ...models].map((model) => create(model)));
  env.webgpu.device.destroy();
  for (const session of sessions) assert.deepEqual(await scalesOf(session), [1, 1]);

  const { atime, mtime } = statSync(path);
  writeFileSync(path, contentOf(3, 'branches.onnx'));
  utimesSync(path, atime, mtime);
  site.scale = tagged.scale = hub.scale = 3;
  env.webgpu.device.destroy();
  const changed = { kind: 'device', message: /has changed since it was loaded; create the session again/ };
  for (const session of sessions) await assert.rejects(scalesOf(session), changed);
  assert.deepEqual(await scalesOf(pinned), [1, 1]);
});

test('external data of two revisions is refused, or prevented by the commit on a hub', async (t) => {
  for (const tags of [false, true]) {
    const { url } = await host(t, { tags, before: updateBeforeLastFile });
    await assert.rejects(create(`${url}/external.onnx`), /external data.*changed on the server/);
  }
  await host(t, { isHub: true, before: updateBeforeLastFile });
  assert.deepEqual(await scalesOf(await create('hf:owner/name/external.onnx')), [1, 1]);
});

test('an address on the hub may name a revision', async (t) => {
  const site = await host(t);
  assert.deepEqual(await scalesOf(await create('hf:owner/name@aaaaaaa3/onnx/external.onnx')), [3, 3]);
  await create('hf:owner/name@refs/pr/7/branches.onnx');
  assert.equal(site.requests.at(-1).url, '/owner/name/resolve/refs%2Fpr%2F7/branches.onnx');
  await assert.rejects(create('hf:owner/name@v1'), /name a file in the repository/);
});

test('a gated model names its licence and the token, which goes to its own host only', async (t) => {
  const store = await host(t);
  const before = ({ headers, url }, response) => {
    const isAllowed = headers.authorization === 'Bearer secret';
    return response.writeHead(isAllowed ? 302 : 401, { Location: `${store.url}${url}` }).end();
  };
  const { url } = await host(t, { before });
  const model = 'hf:owner/name/external.onnx';
  await assert.rejects(create(model), new RegExp(`HTTP 401.*licence at ${url}/owner/name,.*HF_TOKEN.*headers`));
  const headers = { Authorization: 'Bearer secret' };
  await create(`${url}/owner/name/resolve/main/external.onnx`, { headers });
  process.env.HF_TOKEN = 'secret';
  assert.deepEqual(await scalesOf(await create(model)), [1, 1]);
  assert.ok(store.requests.every((request) => !request.headers.authorization));
});

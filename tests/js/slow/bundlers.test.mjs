// Serves one app by each bundler and by none, to Chromium with WebGPU and without.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { stripVTControlCharacters } from 'node:util';
import { App, examples, pack, settingsFromManual, temporaryFolder } from '../app.mjs';
import { fixtures, MAY_HAND_OVER, NO_DRIVER, openPage, serve } from '../support.mjs';

const app = new App('bundled', settingsFromManual('npm'), { tarball: pack().spec });
const model = [...readFileSync(join(fixtures('small'), 'step.onnx'))];
const env = { ...process.env, ...MAY_HAND_OVER, NEXT_TELEMETRY_DISABLED: '1' };
const node = (...args) => execFileSync(process.execPath, args, { cwd: app.folder, env });

/** Starts a server, and gives the address that it prints. */
function start(t, args, variables) {
  const server = spawn(process.execPath, args, {
    cwd: app.folder,
    env: { ...env, ...variables },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  t.after(() => server.kill());
  return new Promise((resolve, reject) => {
    server.on('exit', reject);
    server.stdout.on('data', (text) => {
      const address = /http:\/\/127\.0\.0\.1:\d+/.exec(stripVTControlCharacters(String(text)));
      if (address) resolve(address[0]);
    });
  });
}

/** Isolates the page, so that ONNX Runtime may start threads. */
async function serveIsolated(t, folders) {
  const intercept = (_request, response) => {
    response.setHeader('Cross-Origin-Opener-Policy', 'same-origin');
    response.setHeader('Cross-Origin-Embedder-Policy', 'require-corp');
  };
  const { url, close } = await serve(folders, { intercept });
  t.after(close);
  return url;
}

async function visit(url, webgpu, request) {
  const { page, close } = await openPage(url, { webgpu, handOver: true });
  try {
    const fetched = [];
    page.context().on('request', (sent) => fetched.push(sent.url()));
    await page.waitForFunction(() => globalThis.perform, undefined, { timeout: 120_000 });
    const late = () => new Promise((resolve) => setTimeout(resolve, 60_000, 'no answer').unref());
    const results = await Promise.race([page.evaluate((given) => globalThis.perform(given), request), late()]);
    return { results, hasFetchedOrt: fetched.some((address) => /ort[-._](wasm|script)/.test(address)) };
  } finally {
    await close();
  }
}

async function assertRunsBothWays(url, ...wasmSettings) {
  const on = (engine) => ({ results: Array(2).fill([engine, 42]), hasFetchedOrt: engine !== 'weft' });
  assert.deepEqual(await visit(url, true, { model }), on('weft'));
  for (const wasm of [{}, ...wasmSettings]) {
    assert.deepEqual(await visit(url, false, { model, wasm }), on('onnxruntime'), JSON.stringify(wasm));
  }
}

const THREADS = [{ numThreads: 2 }, { proxy: true }];

for (const [name, folder] of Object.entries({ 'Vite 7': 'vite-7', 'Vite 8': 'vite' })) {
  const vite = `node_modules/${folder}/bin/vite.js`;

  test(`${name}, in development`, async (t) => {
    await assertRunsBothWays(await start(t, [vite, '--host=127.0.0.1', '--port=0', '--force']));
  });

  test(`${name}, built`, async (t) => {
    node(vite, 'build', '--base=./', '--logLevel=error');
    await assertRunsBothWays(`${await serveIsolated(t, { app: app.path('dist') })}/app/index.html`, ...THREADS);
  });
}

test('webpack', async (t) => {
  const config = {
    mode: 'production',
    entry: './webpack.mjs',
    output: { path: app.path('packed'), assetModuleFilename: '[name][ext]' },
    performance: false,
  };
  const build = `require('webpack')(${JSON.stringify(config)}, (_, stats) => console.log(stats.toString('errors-warnings')))`;
  assert.equal(String(node('--input-type=commonjs', '-e', build)).trim(), 'webpack compiled successfully');
  writeFileSync(app.path('packed/index.html'), '<script src="main.js"></script>');
  await assertRunsBothWays(`${await serveIsolated(t, { app: app.path('packed') })}/app/index.html`, ...THREADS);
});

test('Next.js, in the page and on a standalone server', async (t) => {
  node('node_modules/next/dist/bin/next', 'build');
  // Outside the app, the server has only the files that Next.js found it to need.
  const deployed = temporaryFolder();
  cpSync(app.path('.next/standalone'), deployed, { recursive: true, verbatimSymlinks: true });
  cpSync(app.path('.next/static'), join(deployed, '.next/static'), { recursive: true });
  for (const [variables, engine] of [
    [{}, 'weft'],
    [NO_DRIVER, 'onnxruntime'],
  ]) {
    const vacant = await serve({});
    vacant.close();
    const url = await start(t, [join(deployed, 'server.js')], {
      ...variables,
      HOSTNAME: '127.0.0.1',
      PORT: new URL(vacant.url).port,
    });
    const response = await fetch(`${url}/api`, { method: 'POST', body: JSON.stringify({ model }) });
    assert.deepEqual(await response.json(), [engine, 42]);
    if (engine === 'weft') await assertRunsBothWays(url);
  }
});

test('no bundler: transformers.js in a page and in a worker', async (t) => {
  const embed = `async ({ env, pipeline }, device) => {
    Object.assign(env, { localModelPath: '/models/', allowLocalModels: true, allowRemoteModels: false, useBrowserCache: false });
    const extract = await pipeline('feature-extraction', 'encoder', { dtype: 'fp32', device });
    return [extract.model.sessions.model.engine, (await extract('A loom.')).dims.at(-1)];
  }`;
  const worker = `${examples('install', 'No bundler', 'js')[0]} postMessage(await (${embed})(transformers, 'auto').catch(String));`;
  const page = `${examples('install', 'No bundler', 'html')[0]} <script type="module">
    import * as transformers from '@huggingface/transformers';
    const answer = () => new Promise((resolve) => (new Worker('plain.mjs', { type: 'module' }).onmessage = ({ data }) => resolve(data)));
    globalThis.perform = async ({ device }) => [await (${embed})(transformers, device), await answer()];
  </script>`;
  writeFileSync(app.path('plain.mjs'), worker);
  writeFileSync(app.path('plain.html'), page);
  const models = fixtures('dependents', 'dependent_models');
  const url = `${await serveIsolated(t, { app: app.folder, node_modules: app.path('node_modules'), models })}/app/plain.html`;
  // 'auto' names no provider, so on this software adapter the worker hands over.
  const [weft, ort] = [
    ['weft', 16],
    ['onnxruntime', 16],
  ];
  assert.deepEqual((await visit(url, true, { device: 'webgpu' })).results, [weft, ort]);
  assert.deepEqual((await visit(url, false, {})).results, [ort, ort]);
});

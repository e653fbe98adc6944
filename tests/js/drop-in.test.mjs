// Installs the packed tarball in a fresh app outside the checkout, under unmodified transformers.js 4 and 3.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { after, test } from 'node:test';
import { assertClose, fixtures, openPage, root, runScript, serve } from './support.mjs';

const minilm = fixtures('minilm');
const { sentences, outputs } = JSON.parse(readFileSync(join(minilm, 'runs.json'))).at(-1);
const request = { folder: dirname(minilm), model: basename(minilm), sentences };
const app = mkdtempSync(join(tmpdir(), 'weft-app-'));
after(() => rmSync(app, { recursive: true }));

const npm = (cwd, ...args) => execFileSync('npm', [...args, '--ignore-scripts', '--loglevel=error'], { cwd });
const [packed] = JSON.parse(npm(root, 'pack', '--json', '--pack-destination', app));
cpSync(join(root, 'tests/js/app'), app, { recursive: true });
const manifest = JSON.parse(readFileSync(join(app, 'package.json')));
const tarball = `file:${join(app, packed.filename)}`;
const overrides = { 'onnxruntime-node': tarball, 'onnxruntime-web': tarball };
writeFileSync(join(app, 'package.json'), JSON.stringify({ ...manifest, overrides }));
npm(app, 'install', '--prefer-offline', '--no-audit', '--no-fund');

function assertEmbeddings(result) {
  assert.deepEqual(result.runtime, ['weft']);
  assertClose(result, outputs.last_hidden_state);
}

test('the tarball holds the library and not the command-line tool', () => {
  const files = packed.files.map(({ path }) => path);
  assert.ok(files.includes('js/dist/weft.wasm') && files.includes('js/dist/types/index.d.ts'));
  assert.ok(!files.some((path) => /cli\.(js|mjs|wasm)$/.test(path)));
});

for (const [library, options] of [
  ['@huggingface/transformers', {}],
  ['@huggingface/transformers', { device: 'webgpu' }],
  ['transformers-3', {}],
]) {
  test(`${library} embeds in Node with ${JSON.stringify(options)}`, () => {
    assertEmbeddings(runScript(['main.mjs', library, JSON.stringify({ ...request, options })], { cwd: app }));
  });
}

test('both versions embed in Chromium, bundled with Vite', async (t) => {
  execFileSync(join(app, 'node_modules/.bin/vite'), ['build', '--base=./', '--logLevel=error'], { cwd: app });
  const server = await serve({ app: join(app, 'dist'), models: request.folder });
  t.after(server.close);
  const { page, close } = await openPage(`${server.url}/app/index.html`);
  t.after(close);
  for (const [library, options] of [
    ['@huggingface/transformers', { device: 'webgpu' }],
    ['transformers-3', {}],
  ]) {
    const args = [library, { ...request, folder: '/models/', options }];
    assertEmbeddings(await page.evaluate((given) => globalThis.embedWith(...given), args));
  }
});

// Installs the packed tarball in a fresh app outside the checkout, under unmodified transformers.js 4 and 3.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { after, test } from 'node:test';
import { assertClose, fixtures, openPage, root, runScript, serve } from './support.mjs';

const minilm = fixtures('minilm');
const decoder = fixtures('decoder');
const [{ sentences, outputs }] = JSON.parse(readFileSync(join(minilm, 'runs.json')));
const { prompt, tokens } = JSON.parse(readFileSync(join(decoder, 'tokens.json')));
const requests = {
  embed: { model: basename(minilm), sentences },
  generate: { model: basename(decoder), prompt, length: tokens.length },
};
const request = { folder: dirname(minilm), requests };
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

function assertMatchesOrt({ runtimes, embed, generate }) {
  assert.deepEqual(runtimes, ['weft']);
  assertClose(embed, outputs.last_hidden_state);
  assert.deepEqual(generate, { greedy: tokens, sampled: tokens });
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
  test(`${library} embeds and generates in Node with ${JSON.stringify(options)}`, () => {
    assertMatchesOrt(runScript(['main.mjs', library, JSON.stringify({ ...request, options })], { cwd: app }));
  });
}

test('both versions embed and generate in Chromium, bundled with Vite', async (t) => {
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
    assertMatchesOrt(await page.evaluate((given) => globalThis.performWith(...given), args));
  }
});

import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { createReadStream, readFileSync, statSync } from 'node:fs';
import { createServer } from 'node:http';
import { extname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

export const root = fileURLToPath(new URL('../..', import.meta.url));

// The adapter here is a software one, from which ONNX Runtime would take every session. Child processes inherit this.
process.env.WEFT_HAND_OVER = 'never';

/** For a process that may hand over. */
export const MAY_HAND_OVER = { WEFT_HAND_OVER: 'auto' };
export const NO_DRIVER = { VK_DRIVER_FILES: join(root, 'absent.json') };

/** A module of js/src that the package does not export. */
export async function importSource(path) {
  const { outputFiles } = await build({
    entryPoints: [join(root, 'js/src', path)],
    bundle: true,
    format: 'esm',
    write: false,
  });
  return import(`data:text/javascript,${encodeURIComponent(outputFiles[0].text)}`);
}

/** The folder of a set of files from fixtures.py, or from another module beside it. */
export function fixtures(name, module = 'fixtures') {
  const env = { ...process.env, PYTHONPATH: root };
  const options = { cwd: join(root, 'tests'), env, encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] };
  return execFileSync(process.env.WEFT_PYTHON, ['-m', `js.${module}`, name], options).trim();
}

/** An input of linear.onnx, and what it gives. The sums are small integers, so they are exact. */
export function linearCase(batch) {
  const x = Float32Array.from({ length: batch * 64 }, (_, i) => ((i + batch) % 5) - 2);
  const y = Float32Array.from({ length: batch * 32 }, (_, i) => {
    const [row, column] = [i >> 5, i % 32];
    return x.subarray(row * 64, row * 64 + 64).reduce((sum, v, k) => sum + v * (((k * 32 + column) % 7) - 3), column);
  });
  return { feeds: { x: { type: 'float32', dims: [batch, 64], data: x } }, y };
}

export async function assertRunsLinear(session, batch = 2) {
  const { feeds, y } = linearCase(batch);
  assert.deepEqual((await session.run(feeds)).y.data, y);
}

/** Reads both tables of lookup.onnx at their ends and around the joins of the pieces that they travel in. */
export async function assertRunsLookup(session) {
  const rows = [0, (1 << 20) - 1, 1 << 20, (2 << 20) + 1, 3 << 20];
  const index = { type: 'int64', dims: [rows.length], data: BigInt64Array.from(rows, BigInt) };
  const { wide, narrow } = await session.run({ index });
  assert.deepEqual([[...wide.data], [...narrow.data]], [rows, rows.map((row) => row % 251)]);
  await session.release();
}

export function assertClose(actual, expected, { rtol = 1e-3, atol = 1e-4 } = {}) {
  assert.deepEqual(actual.dims, expected.dims);
  assert.equal(actual.data.length, expected.data.length);
  const at = expected.data.findIndex(
    (value, i) => !(Math.abs(actual.data[i] - value) <= atol + rtol * Math.abs(value)),
  );
  assert.equal(at, -1, `element ${at} is ${actual.data[at]}, not ${expected.data[at]}`);
}

/** Runs a module in a process of its own, which must exit by itself and succeed. Gives the JSON that it printed. */
export function runScript(args, { env = {}, cwd = root, timeout = 300_000 } = {}) {
  const options = { cwd, env: { ...process.env, ...env }, encoding: 'utf8', timeout, maxBuffer: 1 << 28 };
  const { status, signal, stdout, stderr } = spawnSync(process.execPath, args, options);
  assert.deepEqual({ status, signal }, { status: 0, signal: null }, stderr);
  return JSON.parse(stdout);
}

const MEDIA_TYPES = {
  '.css': 'text/css',
  '.html': 'text/html',
  '.js': 'text/javascript',
  '.mjs': 'text/javascript',
  '.svg': 'image/svg+xml',
  '.wasm': 'application/wasm',
};

/** Serves each folder under its key on localhost. `intercept` may answer a request itself, by returning true. */
export async function serve(folders, { ranges = true, intercept } = {}) {
  const server = createServer((request, response) => {
    const [, key, ...rest] = new URL(request.url, 'http://localhost').pathname.split('/').map(decodeURIComponent);
    if (key === '') return response.writeHead(200, { 'Content-Type': 'text/html' }).end('<title>Weft</title>');
    const path = folders[key] && join(folders[key], ...rest);
    const size = path && statSync(path, { throwIfNoEntry: false })?.size;
    if (size === undefined) return response.writeHead(404).end();
    if (intercept?.(request, response, path)) return;
    const headers = { 'Content-Type': MEDIA_TYPES[extname(path)] ?? 'application/octet-stream' };
    const range = ranges && /^bytes=(\d+)-(\d*)$/.exec(request.headers.range ?? '');
    const [start, end] = range ? [Number(range[1]), Math.min(Number(range[2] || size), size - 1)] : [0, size - 1];
    if (range) headers['Content-Range'] = `bytes ${start}-${end}/${size}`;
    response.writeHead(range ? 206 : 200, { ...headers, 'Content-Length': end - start + 1 });
    createReadStream(path, { start, end }).pipe(response);
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  const close = () => {
    server.close();
    server.closeAllConnections();
  };
  return { url: `http://127.0.0.1:${server.address().port}`, close };
}

/** Runs in a page, where it catches the package as that publishes itself to its other copies. */
function forbidHandOver(version) {
  const key = Symbol.for(`weft-onnx@${version}`);
  Object.defineProperty(globalThis, key, {
    configurable: true,
    set(weft) {
      weft.env.weft.handOver = 'never';
      Object.defineProperty(globalThis, key, { value: weft });
    },
  });
}

/** Opens a page in headless Chromium, whose adapter is SwiftShader. */
export async function openPage(url, { webgpu = true, handOver = false } = {}) {
  const { chromium } = await import('playwright-core');
  const executablePath = execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim();
  // SwiftShader can take longer over one shader than the watchdog allows.
  const args = ['--disable-quic', '--disable-gpu-watchdog', webgpu ? '--enable-unsafe-webgpu' : '--disable-gpu'];
  const { VK_DRIVER_FILES: _only, VK_ADD_DRIVER_FILES: _added, LD_LIBRARY_PATH: _loader, ...env } = process.env;
  const browser = await chromium.launch({ executablePath, args, env });
  const page = await browser.newPage();
  if (!handOver) await page.addInitScript(forbidHandOver, JSON.parse(readFileSync(join(root, 'package.json'))).version);
  await page.goto(url);
  return { page, close: () => browser.close() };
}

// Runs a timing script in a fresh headless Chromium: node chromium.mjs SCRIPT REQUEST. It behaves as the script does in Node.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createReadStream, createWriteStream, mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { basename, dirname, extname, join, normalize } from 'node:path';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';

const [script, request] = [process.argv[2], JSON.parse(process.argv[3])];
const beside = dirname(request.model);
request.externalData = readdirSync(beside)
  .filter((name) => name !== basename(request.model) && name.startsWith(basename(request.model)))
  .map((name) => [name, join(beside, name)]);

const FLAGS = `--headless --no-sandbox --no-first-run --disable-background-networking --disable-component-update
  --disable-dev-shm-usage --remote-debugging-pipe --enable-unsafe-webgpu --ignore-gpu-blocklist --enable-gpu --use-angle=vulkan
  --enable-features=Vulkan --disable-vulkan-surface --enable-dawn-features=vulkan_enable_f16_on_nvidia
  --disable-dawn-features=adapter_blocklist`.split(/\s+/);
const SERVED = [dirname(script), dirname(request.package), request.folder, beside];
const TYPES = { '.mjs': 'text/javascript', '.js': 'text/javascript', '.wasm': 'application/wasm' };
const PAGE = `<!doctype html><script type="module">
  import(${JSON.stringify(`/files${script}`)}).catch((error) => fetch('/failure', { method: 'POST', body: error?.stack ?? error }));
</script>`;
const profile = mkdtempSync(join(tmpdir(), 'weft-chromium-'));
const outcome = {};
outcome.promise = new Promise((resolve, reject) => Object.assign(outcome, { resolve, reject }));

/** Like a hub, it serves ranges. */
function serve(file, range = '', reply) {
  const { size } = statSync(file);
  const [asked, start = 0, last = size] = /^bytes=(\d+)-(\d+)$/.exec(range) ?? [];
  const end = Math.min(last, size - 1);
  if (asked) reply.setHeader('Content-Range', `bytes ${start}-${end}/${size}`);
  reply.setHeader('Content-Type', TYPES[extname(file)] ?? 'application/octet-stream').setHeader('ETag', `"${size}"`);
  reply.writeHead(asked ? 206 : 200, { 'Content-Length': end - start + 1 });
  return pipeline(createReadStream(file, { start: Number(start), end, highWaterMark: 4 << 20 }), reply);
}

async function answer(asked, reply) {
  // Isolation makes the page's clock precise.
  reply
    .setHeader('Cross-Origin-Opener-Policy', 'same-origin')
    .setHeader('Cross-Origin-Embedder-Policy', 'require-corp');
  reply.setHeader('Cache-Control', 'no-store');
  const { url } = asked;
  const file = normalize(decodeURIComponent(url.slice('/files'.length)));
  if (url === '/') reply.setHeader('Content-Type', 'text/html').write(PAGE);
  else if (url === '/request') reply.write(JSON.stringify(request));
  else if (url === '/result') outcome.resolve(await text(asked));
  else if (url === '/failure') outcome.reject(new Error(await text(asked)));
  else if (url === '/turn') {
    console.log('ready');
    await text(process.stdin);
  } else if (asked.method === 'POST' && dirname(file) === request.folder)
    await pipeline(asked, createWriteStream(file));
  else if (SERVED.some((folder) => file.startsWith(`${folder}/`))) {
    await serve(file, asked.headers.range, reply);
  } else reply.statusCode = 404;
  reply.end();
}

const server = createServer((asked, reply) => answer(asked, reply).catch(() => reply.destroy())).listen(0, '127.0.0.1');
await once(server, 'listening');
const page = `http://127.0.0.1:${server.address().port}/`;
// Chromium ends when its debugging pipe closes, so it never outlives this process.
const stdio = ['ignore', 'ignore', 'inherit', 'pipe', 'pipe'];
const browser = spawn(request.chromium, [...FLAGS, `--user-data-dir=${profile}`, page], { stdio, detached: true });
browser.on('error', outcome.reject).on('exit', (code) => outcome.reject(new Error(`Chromium ended with ${code}`)));
try {
  console.log(await outcome.promise);
} finally {
  if (browser.pid && browser.exitCode === null) process.kill(-browser.pid, 'SIGKILL');
  server.close().closeAllConnections();
  rmSync(profile, { recursive: true, force: true, maxRetries: 10 });
}

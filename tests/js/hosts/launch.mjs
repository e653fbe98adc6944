// Runs work.mjs in Chromium, Firefox or Deno.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { openPage, root, serve } from '../support.mjs';

const here = fileURLToPath(new URL('.', import.meta.url));
const installed = (...path) => join(process.env.WEFT_ENV, ...path);

const FIREFOX_PREFERENCES = {
  'dom.webgpu.enabled': true,
  'gfx.webgpu.ignore-blocklist': true,
  // Keeps it from calling its makers.
  'network.dns.disabled': true,
  'network.proxy.type': 0,
  'network.trr.mode': 5,
  'network.captive-portal-service.enabled': false,
  'network.connectivity-service.enabled': false,
};

function start(command, args, env) {
  const child = spawn(command, args, { env: { ...process.env, ...env }, stdio: ['ignore', 'ignore', 'pipe'] });
  let log = '';
  child.stderr.on('data', (text) => {
    log += text;
  });
  const ended = once(child, 'exit').then(([code, signal]) => `${command} ended with ${signal ?? code}\n${log}`, String);
  return { ended, close: () => child.kill() && ended };
}

/** Each opens the page at `url`, or does what its script does. */
const LAUNCHERS = {
  async Chromium(url) {
    const { page, close } = await openPage(`${url}/hosts/index.html`);
    return { ended: new Promise((resolve) => page.on('crash', () => resolve('the page crashed'))), close };
  },
  Firefox(url, scratch) {
    const lines = Object.entries(FIREFOX_PREFERENCES).map(([name, value]) => `user_pref("${name}", ${value});\n`);
    writeFileSync(join(scratch, 'user.js'), lines.join(''));
    const args = ['--headless', '--no-remote', '--profile', scratch, `${url}/hosts/index.html`];
    const LD_LIBRARY_PATH = `${installed('firefox/lib')}:${process.env.LD_LIBRARY_PATH}`;
    return start(installed('firefox/bin/FirefoxApp/firefox'), args, { LD_LIBRARY_PATH, HOME: scratch });
  },
  Deno(url, scratch) {
    const [work, weft] = [join(here, 'work.mjs'), join(root, 'js/dist/index.mjs')].map((path) => pathToFileURL(path));
    const script = join(scratch, 'main.mjs');
    writeFileSync(script, `import { work } from '${work}'; await work('${url}', '${weft}');`);
    const allowed = [`--allow-net=${new URL(url).host}`, '--allow-read', '--allow-env', '--allow-sys'];
    const env = { DENO_DIR: scratch, DENO_NO_UPDATE_CHECK: '1', DENO_WEBGPU_BACKEND: 'vulkan' };
    // The script lies outside the package, so Deno must be told that there is a node_modules folder.
    const flags = ['--unstable-webgpu', '--node-modules-dir=manual', ...allowed];
    return start(installed('deno/bin/deno'), ['run', ...flags, script], env);
  },
};

export const HOSTS = Object.keys(LAUNCHERS);

/** Gives the report of work.mjs on the model in `folder`. The host is closed if `signal` fires. */
export async function runIn(host, folder, signal) {
  const scratch = mkdtempSync(join(tmpdir(), `weft-${host}-`));
  let deliver;
  const delivered = new Promise((resolve) => {
    deliver = resolve;
  });
  const intercept = (request, response) => {
    if (request.method === 'POST') deliver(json(request).finally(() => response.end()));
    return request.method === 'POST';
  };
  const server = await serve({ model: folder, dist: join(root, 'js/dist'), hosts: here }, { intercept });
  let running;
  try {
    running = await LAUNCHERS[host](server.url, scratch);
    const failed = Promise.race([running.ended, once(signal, 'abort').then(() => 'the test was cancelled')]);
    const report = await Promise.race([delivered, failed.then((error) => ({ error }))]);
    if (report.error) throw new Error(report.error);
    return report;
  } finally {
    await running?.close();
    server.close();
    rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
  }
}

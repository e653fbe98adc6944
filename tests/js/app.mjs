// Fresh apps outside the checkout. Each folder of apps/ has a package.json, and a perform.mjs for Node and browsers.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { openPage, root, runScript, serve } from './support.mjs';

export const npm = (cwd, ...args) => execFileSync('npm', [...args, '--loglevel=error'], { cwd, encoding: 'utf8' });

export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'weft-app-'));
  process.once('exit', () => rmSync(folder, { recursive: true }));
  return folder;
}

/** What `npm pack` makes of the checkout as it is built: a `spec` to install it by, and its `files`. */
export function pack() {
  const folder = temporaryFolder();
  const [{ filename, files }] = JSON.parse(
    npm(root, 'pack', '--json', '--ignore-scripts', '--pack-destination', folder),
  );
  return { spec: `file:${join(folder, filename)}`, files: files.map(({ path }) => path) };
}

/** The code blocks under a heading of a page of the manual. */
export function examples(page, heading, language) {
  const sections = readFileSync(join(root, `docs/${page}.md`), 'utf8').split(/^#+ /m);
  const section = sections.find((text) => text.startsWith(`${heading}\n`));
  return Array.from(section.matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, 'gms')), ([, code]) => code);
}

/** What docs/install.md says to add to package.json. */
export const settingsFromManual = (heading) => JSON.parse(examples('install', heading, 'json')[0]);

/** The overrides of an app that can hand over, by the tarball's absolute path. */
export const bothOverrides = (spec) => ({ 'onnxruntime-node': spec, 'onnxruntime-web': spec });

/** These leave the real ONNX Runtime out, so that nothing can pass by running on it. */
export const weftOverrides = (spec) => ({ ...bothOverrides(spec), 'weft-ort-node': spec, 'weft-ort-web': spec });

export const npmInstall = (folder) =>
  npm(folder, 'install', '--ignore-scripts', '--prefer-offline', '--no-audit', '--no-fund');

export class App {
  folder = temporaryFolder();

  /** Installs apps/NAME, with more in its package.json. `tarball` is a spec, whose file goes into vendor/. */
  constructor(name, { dependencies, ...settings }, { tarball, install = npmInstall } = {}) {
    const apps = join(root, 'tests/js/apps');
    cpSync(join(apps, name), this.folder, { recursive: true });
    for (const file of ['index.html', 'main.mjs']) cpSync(join(apps, file), this.path(file));
    if (tarball) cpSync(tarball.replace('file:', ''), this.path(`vendor/${basename(tarball)}`));
    const manifest = JSON.parse(readFileSync(this.path('package.json')));
    Object.assign(manifest.dependencies, dependencies);
    writeFileSync(this.path('package.json'), JSON.stringify({ ...manifest, ...settings }));
    install(this.folder);
  }

  path(file) {
    return join(this.folder, file);
  }

  /** In a browser, kokoro-js fetches each voice from Hugging Face. Its package has the same files. */
  serveVoices(page) {
    return page.route('**/voices/*.bin', (route) => {
      const path = this.path(`node_modules/kokoro-js/voices/${basename(route.request().url())}`);
      return route.fulfill({ path, headers: { 'Access-Control-Allow-Origin': '*' } });
    });
  }

  inNode(request, env) {
    return runScript(['main.mjs', JSON.stringify(request)], { cwd: this.folder, env, timeout: 1_800_000 });
  }

  /**
   * Performs the request in a new page, where `request.folder` is served. `prepare` sees the page first, and
   * `intercept` each request to the server.
   */
  async inChromium(request, { prepare, intercept, ...browser } = {}) {
    const vite = this.path('node_modules/.bin/vite');
    this.bundled ??= execFileSync(vite, ['build', '--base=./', '--logLevel=error'], { cwd: this.folder });
    const folders = { app: this.path('dist'), modules: this.path('node_modules'), models: request.folder };
    const server = await serve(folders, { intercept });
    const { page, close } = await openPage(`${server.url}/app/index.html`, browser);
    try {
      await prepare?.(page);
      await page.waitForFunction(() => globalThis.perform);
      return await page.evaluate((given) => globalThis.perform(given), { ...request, folder: '/models/' });
    } finally {
      await close().finally(server.close);
    }
  }
}

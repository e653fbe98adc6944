// Fresh apps outside the checkout. Each folder of apps/ has a package.json, and a perform.mjs for Node and browsers.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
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

/** The code blocks under a heading of docs/js-api.md. */
export function examples(heading, language) {
  const sections = readFileSync(join(root, 'docs/js-api.md'), 'utf8').split(/^#+ /m);
  const section = sections.find((text) => text.startsWith(`${heading}\n`));
  return Array.from(section.matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, 'gms')), ([, code]) => code);
}

/** What the manual says to add to package.json, for this tarball. */
export function settingsFromManual(heading, spec) {
  return JSON.parse(examples(heading, 'json')[0], (_, value) => (value.startsWith?.('file:') ? spec : value));
}

export const weftOverrides = (spec) => settingsFromManual('Under transformers.js', spec).overrides;

export class App {
  folder = temporaryFolder();

  /** Installs apps/NAME, with more in its package.json. */
  constructor(name, { dependencies, overrides }) {
    const apps = join(root, 'tests/js/apps');
    cpSync(join(apps, name), this.folder, { recursive: true });
    for (const file of ['index.html', 'main.mjs']) cpSync(join(apps, file), this.path(file));
    const manifest = JSON.parse(readFileSync(this.path('package.json')));
    Object.assign(manifest.dependencies, dependencies);
    writeFileSync(this.path('package.json'), JSON.stringify({ ...manifest, overrides }));
    npm(this.folder, 'install', '--ignore-scripts', '--prefer-offline', '--no-audit', '--no-fund');
  }

  path(file) {
    return join(this.folder, file);
  }

  inNode(request) {
    return runScript(['main.mjs', JSON.stringify(request)], { cwd: this.folder, timeout: 1_800_000 });
  }

  /** Performs the request in a new page, where `request.folder` is served. `prepare` sees the page first. */
  async inChromium(request, { prepare, ...browser } = {}) {
    const vite = this.path('node_modules/.bin/vite');
    this.bundled ??= execFileSync(vite, ['build', '--base=./', '--logLevel=error'], { cwd: this.folder });
    const server = await serve({ app: this.path('dist'), modules: this.path('node_modules'), models: request.folder });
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

// Follows docs/install.md with each package manager, in an app that then moves, as it does to a colleague's machine.
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync, existsSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { App, examples, npm, npmInstall, pack, settingsFromManual, temporaryFolder } from '../app.mjs';
import { fixtures, MAY_HAND_OVER, NO_DRIVER, root, runScript } from '../support.mjs';

const { spec: tarball } = pack();
const request = JSON.stringify({ model: join(fixtures('small'), 'step.onnx') });
const tools = temporaryFolder();
const versions = { pnpm: '12.31.0', yarn: '1.22.22', '@yarnpkg/cli-dist': '4.19.0', bun: '1.5.0' };
writeFileSync(join(tools, 'package.json'), JSON.stringify({ dependencies: versions }));
npmInstall(tools);

const registry = npm(root, 'config', 'get', 'registry').trim();
const env = { ...process.env, YARN_ENABLE_TELEMETRY: '0', YARN_NPM_REGISTRY_SERVER: registry, DO_NOT_TRACK: '1' };
const system = `${process.platform}-${process.arch}`;
const tool =
  (path, ...args) =>
  (cwd, ...more) =>
    execFileSync(join(tools, 'node_modules', path), [...args, ...more], { cwd, env });

const forNpm = settingsFromManual('npm');
const resolutions = settingsFromManual('Yarn and Bun');
const pnpm = tool(`@pnpm/exe.${system}/pnpm`, 'install');

/** Each one's settings, its install, and the option that holds it to its lock file. */
const MANAGERS = {
  npm: [forNpm, (cwd, frozen) => (frozen ? npm(cwd, frozen, '--ignore-scripts') : npmInstall(cwd)), 'ci'],
  pnpm: [
    {},
    (cwd, ...more) => {
      writeFileSync(join(cwd, 'pnpm-workspace.yaml'), examples('install', 'pnpm', 'yaml')[0]);
      pnpm(cwd, ...more);
    },
    '--frozen-lockfile',
  ],
  'Yarn 1': [
    resolutions,
    tool('yarn/bin/yarn.js', '--ignore-scripts', '--disable-self-update-check', '--registry', registry),
    '--frozen-lockfile',
  ],
  'Yarn 4': [resolutions, tool('@yarnpkg/cli-dist/bin/yarn.js', 'install', '--mode=skip-build'), '--immutable'],
  Bun: [resolutions, tool(`@oven/bun-${system}/bin/bun`, 'install', '--ignore-scripts'), '--frozen-lockfile'],
};

function perform(cwd, variables) {
  // As `yarn node` does.
  const loader = existsSync(join(cwd, '.pnp.cjs')) ? ['--require', './.pnp.cjs', '--loader', './.pnp.loader.mjs'] : [];
  return runScript([...loader, 'main.mjs', request], { cwd, env: { ...MAY_HAND_OVER, ...variables } });
}

const on = (engine, isNative) => ({ results: Array(3).fill([engine, 42]), isNative });

for (const [name, [settings, install, frozen]] of Object.entries(MANAGERS)) {
  test(`${name} puts Weft in the place of ONNX Runtime, and the real one behind it`, () => {
    const app = new App('installed', settings, { tarball, install });
    const clone = temporaryFolder();
    cpSync(app.folder, clone, { recursive: true, filter: (path) => !/\/(node_modules|\.yarn|\.pnp\..*)$/.test(path) });
    rmSync(app.path('vendor'), { recursive: true });
    install(clone, frozen);
    assert.deepEqual([perform(clone), perform(clone, NO_DRIVER)], [on('weft', false), on('onnxruntime', true)]);
  });
}

test('with --omit=optional there is no Dawn, and the wasm build takes over in Node', () => {
  const install = (cwd) => npm(cwd, 'install', '--ignore-scripts', '--omit=optional');
  const app = new App('installed', forNpm, { tarball, install });
  assert.ok(!existsSync(app.path('node_modules/webgpu')));
  assert.deepEqual(perform(app.folder), on('onnxruntime', false));
});

test('every part can be left out', () => {
  const overrides = { ...forNpm.overrides, ...settingsFromManual('Leaving parts out').overrides };
  const app = new App('installed', { ...forNpm, overrides }, { tarball });
  const large = execFileSync('find', ['node_modules', '-size', '+5M'], { cwd: app.folder, encoding: 'utf8' });
  assert.equal(large, '');
  assert.throws(() => perform(app.folder), /ONNX Runtime could not take over.*overrides leave it out/);
});

test('npm publish --dry-run has nothing to correct', () => {
  const { status, stderr } = spawnSync('npm', ['publish', '--dry-run', '--ignore-scripts'], {
    cwd: root,
    encoding: 'utf8',
  });
  const warnings = stderr.split('\n').filter((line) => /^npm (warn|error)/.test(line) && !line.includes('logged in'));
  assert.deepEqual([status, warnings], [0, []]);
});

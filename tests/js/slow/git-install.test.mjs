// The clone holds the latest commit, not later edits. npm builds the package in it.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { npm, temporaryFolder } from '../app.mjs';
import { fixtures, root, runScript } from '../support.mjs';

test('npm installs from a git URL, and the package runs a model', () => {
  const app = temporaryFolder();
  const commit = execFileSync('git', ['rev-parse', 'HEAD'], { cwd: root, encoding: 'utf8' }).trim();
  writeFileSync(join(app, 'package.json'), '{}');
  npm(app, 'install', '--no-audit', '--no-fund', `git+${pathToFileURL(root)}#${commit}`);
  const code = `import { InferenceSession, Tensor } from 'weft-onnx';
    const session = await InferenceSession.create(${JSON.stringify(join(fixtures('small'), 'step.onnx'))});
    console.log((await session.run({ x: new Tensor('float32', [41]) })).y.data[0]);`;
  assert.equal(runScript(['--input-type=module', '-e', code], { cwd: app }), 42);
});

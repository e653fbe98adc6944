// Runs the examples of docs/js-api.md in a fresh app. drop-in.test.mjs takes its overrides from that page too.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { cpSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { test } from 'node:test';
import { App, examples, pack, settingsFromManual } from './app.mjs';
import { assertClose, fixtures } from './support.mjs';

const small = fixtures('small');
const app = new App('fallback', settingsFromManual('Without WebGPU', pack().spec));

test('the first example runs', () => {
  cpSync(join(small, 'square.onnx'), app.path('model.onnx'));
  writeFileSync(app.path('first.mjs'), examples('The JavaScript package', 'js')[0]);
  const printed = execFileSync(process.execPath, ['first.mjs'], { cwd: app.folder, encoding: 'utf8' });
  assert.equal(printed, '[ 1, 3 ] Float32Array(3) [ 1, 4, 9 ]\n');
});

test("an app falls back to ONNX Runtime's wasm build where there is no WebGPU, and only there", async () => {
  const [direct, library] = examples('Without WebGPU', 'js');
  writeFileSync(app.path('choose-runtime.mjs'), `${direct}export { ort };`);
  writeFileSync(app.path('choose-transformers.mjs'), `${library}export { transformers };`);
  const decoder = basename(fixtures('tiny_llama', 'app_models'));
  const request = { folder: dirname(small), step: `${basename(small)}/step.onnx`, decoder, prompt: [3, 141] };
  const without = await app.inChromium(request, { webgpu: false });
  const withGpu = await app.inChromium(request);
  assert.deepEqual([without.runtimes, without.y], [['ort', 'ort'], 42]);
  assert.deepEqual([withGpu.runtimes, withGpu.y], [['weft', 'weft'], 42]);
  assertClose(withGpu.logits, without.logits);
});

// Gives the same jobs to unmodified transformers.js in two apps, one on ONNX Runtime's CPU provider and one on Weft.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { test } from 'node:test';
import { App, pack, weftOverrides } from './app.mjs';
import { assertClose, fixtures } from './support.mjs';

export const tarball = pack();
const weft = new App('transformers', { overrides: weftOverrides(tarball.spec) });
// Both versions get the release that the Python tests compare with. Node needs no web build, so a small package stands in.
const ortOverrides = { 'onnxruntime-node': '1.30.0', 'onnxruntime-web': 'npm:onnxruntime-common@1.30.0' };
const ort = new App('transformers', { overrides: ortOverrides });

/** A job for each type, on a model of app_models.py. */
export function jobsOf(name, ...dtypes) {
  const path = fixtures(name, 'app_models');
  const job = JSON.parse(readFileSync(join(path, 'job.json')));
  return dtypes.map((dtype) => ({ ...job, dtype, model: basename(path), folder: dirname(path) }));
}

// Of a unit vector's 384 elements, which are about 0.05. Rounding to 8 bits turns last-bit differences into whole steps.
const EMBEDDING_TOLERANCE = { fp32: 1e-5, fp16: 5e-4, q8: 1e-2 };

const comparisons = {
  embed: (actual, expected, { dtype }) => assertClose(actual, expected, { rtol: 0, atol: EMBEDDING_TOLERANCE[dtype] }),
  generate(actual, expected) {
    assert.notDeepEqual(expected.sampled, expected.greedy);
    assert.deepEqual(actual, expected);
  },
  transcribe(actual, expected) {
    assert.match(expected, /weather is cold/);
    assert.equal(actual, expected);
  },
  classify(actual, expected) {
    assert.deepEqual(actual.labels, expected.labels);
    assertClose(actual, expected, { atol: 0 });
  },
};

const references = new Map();

function referencesFor(version, folder, jobs) {
  const keyOf = ({ model, dtype }) => [version, model, dtype].join();
  const missing = jobs.filter((job) => !references.has(keyOf(job)));
  if (missing.length > 0) {
    const { runtimes, results } = ort.inNode({ version, folder, jobs: missing });
    assert.ok(runtimes.includes('node'));
    for (const [i, job] of missing.entries()) references.set(keyOf(job), results[i]);
  }
  return jobs.map((job) => references.get(keyOf(job)));
}

/** `place` is 'Node' or 'Chromium'. Without a `device`, transformers.js asks for 'cpu' or 'wasm'. */
export function testJobs({ place, version, device }, jobs) {
  test(`transformers.js ${version} in ${place}, on ${device ?? 'its default device'}`, async (t) => {
    const [{ folder }] = jobs;
    const expected = referencesFor(version, folder, jobs);
    const { runtimes, results } = await weft[`in${place}`]({ version, device, folder, jobs });
    assert.deepEqual(runtimes, ['weft', 'common']);
    for (const [i, job] of jobs.entries()) {
      await t.test(`${job.task}, ${job.dtype}`, () => {
        assert.equal(results[i].failure ?? expected[i].failure, undefined);
        comparisons[job.task](results[i], expected[i], job);
      });
    }
  });
}

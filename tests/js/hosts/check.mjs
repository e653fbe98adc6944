import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { assertClose, fixtures } from '../support.mjs';
import { HOSTS, runIn } from './launch.mjs';

/** As in test_decoders.py: f16 moves single logits, but not their direction. */
function assertLastLogitsAgree(actual, expected) {
  const dot = (a, b) => a.reduce((sum, value, i) => sum + value * b[i], 0);
  const [got, wanted] = [actual.data.slice(-expected.data.length), expected.data];
  const cosine = dot(got, wanted) / Math.sqrt(dot(got, got) * dot(wanted, wanted));
  assert.ok(cosine >= 0.999, `the cosine is ${cosine}`);
}

/** Tests a model of host_models.py in each of the hosts. */
export function testInHosts(name, hosts = HOSTS) {
  const folder = fixtures(name, 'host_models');
  const runs = JSON.parse(readFileSync(join(folder, 'runs.json')));
  const compare = name === 'decoder' ? assertLastLogitsAgree : assertClose;
  for (const host of hosts) {
    test(`${name} matches ONNX Runtime in ${host}`, async (t) => {
      const { engine, dispatches, results } = await runIn(host, folder, t.signal);
      assert.equal(engine, 'weft');
      assert.ok(dispatches > 0);
      for (const [i, { outputs }] of runs.entries()) compare(results[i], Object.values(outputs)[0]);
    });
  }
}

// Every dependent in every place: on its own ONNX Runtime, on Weft, and on Weft with no GPU.
// `WEFT_REPEATS=20 npm test tests/js/slow/dependents.test.mjs` also compares the times of the first and the last.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { bothOverrides, pack } from '../app.mjs';
import { assertSameResult, Dependents, filesOfOrt, gzippedBytesOfWeft, USES } from '../dependents.mjs';

const names = Object.keys(USES);
const [alone, overridden] = [new Dependents(names, {}), new Dependents(names, bothOverrides(pack().spec))];
const repeats = Number(process.env.WEFT_REPEATS ?? 0);
const describe = ({ times: [first, ...later] }) =>
  `${first.toFixed(0)} ms at first, then ${Math.min(...later).toFixed(2)}`;

for (const name of names) {
  for (const place of USES[name].places) {
    test(`${name} in ${place}`, async (t) => {
      const expected = await alone.use(name, place, 'absent', { repeats });
      const handedOver = await overridden.use(name, place, 'absent', { repeats });
      const onWeft = await overridden.use(name, place, 'required');
      assert.deepEqual([expected.engines, handedOver.engines, onWeft.engines], [[], ['onnxruntime'], ['weft']]);
      assertSameResult(name, handedOver, expected);
      assertSameResult(name, onWeft, expected);
      if (repeats > 0) t.diagnostic(`ONNX Runtime alone: ${describe(expected)}. Handed over: ${describe(handedOver)}.`);
    });
  }
}

test('a visitor with WebGPU fetches nothing of ONNX Runtime, though it could take over', async (t) => {
  const { engines, log } = await overridden.use('transformers-4', 'Chromium', 'offered', { device: 'webgpu' });
  assert.deepEqual([engines, filesOfOrt(log)], [['weft'], []]);
  t.diagnostic(`${gzippedBytesOfWeft(log)} bytes of Weft, gzipped`);
  assert.ok(gzippedBytesOfWeft(log) <= 800_000);
});

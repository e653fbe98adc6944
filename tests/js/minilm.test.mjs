import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { create } from 'webgpu';
import { InferenceSession, Tensor } from 'weft-onnx';
import { assertClose, fixtures } from './support.mjs';

const folder = fixtures('minilm');
const model = join(folder, 'onnx/model.onnx');

function tokens(length) {
  const filled = (value) => new Tensor('int64', Array(length).fill(value), [1, length]);
  return { input_ids: filled(2000), attention_mask: filled(1), token_type_ids: filled(0) };
}

test('matches ONNX Runtime on real sentences, and a repeated shape creates nothing', async () => {
  const session = await InferenceSession.create(model);
  for (const { feeds, outputs } of JSON.parse(readFileSync(join(folder, 'runs.json')))) {
    const entries = Object.entries(feeds).map(([name, { type, data, dims }]) => [name, new Tensor(type, data, dims)]);
    assertClose((await session.run(Object.fromEntries(entries))).last_hidden_state, outputs.last_hidden_state);
  }
  await session.run(tokens(6));
  const before = session.stats();
  await session.run(tokens(6));
  assert.deepEqual(session.stats(), before);
  assert.ok(before.dispatches > 0 && before.dispatches <= 50, `${before.dispatches} dispatches`);
});

test('lengths 5 to 128 compile at most 3 variants', async () => {
  // Dawn's null backend validates every call and computes nothing, which spares lavapipe minutes.
  globalThis.dawn = create(['backend=null']);
  const adapter = await globalThis.dawn.requestAdapter();
  const device = await adapter.requestDevice({ requiredFeatures: ['subgroups'] });
  const session = await InferenceSession.create(model, { executionProviders: [{ name: 'webgpu', device }] });
  for (let length = 5; length <= 128; length++) {
    assert.deepEqual((await session.run(tokens(length))).last_hidden_state.dims, [1, length, 384]);
  }
  assert.ok(session.stats().variants <= 3, `${session.stats().variants} variants`);
});

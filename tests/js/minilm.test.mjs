import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { InferenceSession, Tensor } from 'weft-onnx';
import { assertClose, fixtures } from './support.mjs';

const folder = fixtures('minilm');
const session = await InferenceSession.create(join(folder, 'onnx/model.onnx'));

function tokens(length) {
  const filled = (value) => new Tensor('int64', Array(length).fill(value), [1, length]);
  return { input_ids: filled(2000), attention_mask: filled(1), token_type_ids: filled(0) };
}

test('lengths 5 to 128 compile at most 3 variants', async () => {
  for (let length = 5; length <= 128; length++) await session.run(tokens(length));
  assert.ok(session.stats().variants <= 3, `${session.stats().variants} variants`);
});

test('a repeated shape creates no pipeline, buffer or bind group', async () => {
  await session.run(tokens(12));
  const before = session.stats();
  await session.run(tokens(12));
  assert.deepEqual(session.stats(), before);
  assert.ok(before.dispatches > 0 && before.dispatches <= 50, `${before.dispatches} dispatches`);
});

test('matches ONNX Runtime on real sentences', async () => {
  for (const { feeds, outputs } of JSON.parse(readFileSync(join(folder, 'runs.json')))) {
    const entries = Object.entries(feeds).map(([name, { type, data, dims }]) => [name, new Tensor(type, data, dims)]);
    assertClose((await session.run(Object.fromEntries(entries))).last_hidden_state, outputs.last_hidden_state);
  }
});

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { generateOnGpu, InferenceSession } from 'weft-onnx';
import { fixtures } from './support.mjs';

const path = join(fixtures('tiny_llama', 'app_models'), 'onnx/model_q4.onnx');
const session = await InferenceSession.create(path);
after(() => session.release());
const PROMPT = [3, 141, 59, 26, 53];

async function all(generation) {
  const steps = [];
  for await (const step of generation) steps.push(step);
  return steps;
}
const greedy = await all(session.generate(PROMPT, { maxNewTokens: 8 }));

test('a loop can be left for other calls and entered again, and the prompt is taken at the call', async () => {
  const prompt = BigInt64Array.from(PROMPT, BigInt);
  const generation = session.generate(prompt, { maxNewTokens: 8 });
  prompt.fill(0n);
  const tokens = [];
  for await (const token of generation) if (tokens.push(token) === 3) break;
  const [rest, other] = await Promise.all([all(generation), all(session.generate(PROMPT, { maxNewTokens: 8 }))]);
  assert.deepEqual([[...tokens, ...rest], other], [greedy, greedy]);
});

test('a batch gives null for a prompt that has ended', async () => {
  const steps = await all(session.generate([PROMPT, [7, 8]], { maxNewTokens: 3, stopTokens: [greedy[0]] }));
  const alone = await all(session.generate([7, 8], { maxNewTokens: 3 }));
  assert.deepEqual(
    steps,
    [greedy[0], null, null].map((token, i) => [token, alone[i]]),
  );
});

test('a later turn uses the cache of an earlier one, which may then be disposed at once', async () => {
  const first = session.generate(PROMPT, { maxNewTokens: 4 });
  const second = session.generate([...PROMPT, ...(await all(first))], { maxNewTokens: 4, from: first });
  first.dispose();
  assert.deepEqual(await all(second), greedy.slice(4));
  assert.equal(second.reusedTokens, PROMPT.length + 3);
  await assert.rejects(all(first), /was released/);
});

test('a signal ends it, and so does releasing the session', async () => {
  const own = await InferenceSession.create(path);
  const controller = new AbortController();
  const tokens = own.generate(PROMPT, { signal: controller.signal, maxNewTokens: Number.POSITIVE_INFINITY });
  const abortAtFirst = async () => {
    for await (const _ of tokens) controller.abort(new Error('enough'));
  };
  await assert.rejects(abortAtFirst, /enough/);
  assert.throws(() => session.generate(PROMPT, { from: tokens }), /another session/);
  const orphan = own.generate(PROMPT);
  await own.release();
  await assert.rejects(all(orphan), /was released/);
});

test('bad arguments are named', async () => {
  assert.throws(() => session.generate('Hello'), /not a list of token ids/);
  assert.throws(() => session.generate([1.5]), /a token id cannot be 1.5/);
  assert.throws(() => session.generate(PROMPT, { topK: -1 }), /topK cannot be -1/);
  assert.throws(() => session.generate(PROMPT, { from: {} }), /is not a generation/);
  assert.throws(() => generateOnGpu({}), /no pipeline or model/);
  await assert.rejects(all(session.generate(PROMPT, { topP: 2 })), { kind: 'bad-input', message: /top-p cannot be 2/ });
  await assert.rejects(all(session.generate([])), /a prompt is empty/);
});

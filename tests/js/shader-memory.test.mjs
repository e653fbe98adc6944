import assert from 'node:assert/strict';
import { test } from 'node:test';
import { importSource } from './support.mjs';

const { ShaderMemory } = await importSource('gpu/shader-memory.ts');

test('shaders are made a few at a time, in order, and one that fails gives up its turn', async () => {
  const memory = new ShaderMemory();
  const started = [];
  let [running, most] = [0, 0];
  const compile = async (i) => {
    started.push(i);
    most = Math.max(most, ++running);
    await new Promise(setImmediate);
    running--;
    if (i < 10) throw new Error('refused');
  };
  const numbers = [...Array(30).keys()];
  const outcomes = await Promise.allSettled(numbers.map((i) => memory.inTurn(() => compile(i))));
  assert.deepEqual(started, numbers);
  assert.equal(most, 6);
  assert.equal(outcomes.filter(({ status }) => status === 'fulfilled').length, 20);
});

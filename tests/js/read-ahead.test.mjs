import assert from 'node:assert/strict';
import { test } from 'node:test';
import { importSource } from './support.mjs';

const { PIECE_BYTES, ReadAhead } = await importSource('files/read-ahead.ts');

const piece = (number, length = PIECE_BYTES) => ({ file: 0, offset: number * PIECE_BYTES, length });

test('a few foreseen pieces are under way at a time, and each is given only in its turn', async () => {
  const started = [];
  const ahead = new ReadAhead(async (read) => started.push(read) && read);
  ahead.foresee([piece(0, 7 * PIECE_BYTES + 5)]);
  assert.equal(started.length, 6);
  assert.equal(ahead.take(piece(1)), undefined);
  for (let number = 0; number < 7; number++) assert.deepEqual(await ahead.take(piece(number)), piece(number));
  assert.deepEqual(await ahead.take(piece(7, 5)), piece(7, 5));
  assert.equal(started.length, 8);
});

test('a failure reaches the read that takes it, and no one if it is dropped', async () => {
  const ahead = new ReadAhead(() => Promise.reject(new Error('gone')));
  ahead.foresee([piece(0), piece(1)]);
  await assert.rejects(ahead.take(piece(0)), /gone/);
  ahead.foresee([]);
  assert.equal(ahead.take(piece(1)), undefined);
});

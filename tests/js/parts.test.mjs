import assert from 'node:assert/strict';
import { test } from 'node:test';
import { importSource } from './support.mjs';

const { Parts } = await importSource('files/parts.ts');
const { Peeks } = await importSource('files/peeks.ts');

const MIB = 1 << 20;
const content = new Uint8Array(Uint32Array.from({ length: 6.5 * MIB }, (_, i) => i * 2654435761).buffer);

function received(room, ...chunkSizes) {
  const parts = new Parts(room, () => true);
  for (let turn = 0; parts.size < content.length; turn++) {
    parts.add(content.slice(parts.size, parts.size + chunkSizes[turn % chunkSizes.length]));
  }
  return parts;
}

async function assertReads(parts, offset, length) {
  const expected = content.subarray(offset, offset + length);
  assert.ok(Buffer.concat(await parts.read(offset, expected.length)).equals(expected), `${length} at ${offset}`);
}

test('any range reads the same from memory, from Blobs, from recent chunks and from the open end', async () => {
  const room = { bytes: 5 * MIB };
  const parts = received(room, 1, 70_001, 5 * MIB, 3);
  assert.equal(room.bytes, MIB);
  for (let offset = 0; offset < content.length; offset += 2 * MIB - 1) {
    for (const length of [0, 1, 70_003, 9 * MIB]) await assertReads(parts, offset, length);
  }
});

test('parts stay in memory where Blobs beyond a quota cannot be read', async (t) => {
  let left = 5e6;
  const unreadable = { arrayBuffer: () => Promise.reject(new DOMException('', 'NotReadableError')) };
  const { Blob: Original } = globalThis;
  t.after(() => Object.assign(globalThis, { Blob: Original }));
  globalThis.Blob = class extends Original {
    #fits = this.size <= left;
    constructor(...args) {
      super(...args);
      if (this.#fits) left -= this.size;
    }
    slice(start, end) {
      return this.#fits && end - start <= left ? super.slice(start, end) : unreadable;
    }
    arrayBuffer() {
      return this.#fits ? super.arrayBuffer() : unreadable.arrayBuffer();
    }
  };
  await assertReads(received({ bytes: 0 }, MIB), 0, content.length);
  assert.ok(left < MIB);
});

test('a part is dropped once all that was kept of it has been read', async () => {
  const room = { bytes: 100 * MIB };
  const parts = received(room, 3 * MIB);
  const [long, twice] = [3, 9].map((start) => ({ offset: start * MIB, length: (9 - start) * MIB + 5 }));
  parts.keepOnly([long, twice, twice]);
  const heldAfter = async (range) => {
    await assertReads(parts, range.offset, range.length);
    parts.done(range);
    return 100 - room.bytes / MIB;
  };
  assert.deepEqual([await heldAfter(twice), await heldAfter(long), await heldAfter(twice)], [12, 4, 0]);
  await assert.rejects(parts.read(0, 1), /no longer held/);
});

test('the digest does not depend on how the file came', async () => {
  const [one, other] = [received({ bytes: 0 }, 65_536), received({ bytes: Infinity }, 3 * MIB, 11)];
  for (const parts of [one, other]) parts.seal();
  assert.equal(await one.digest(), await other.digest());
});

test('a peek is compared with each chunk that has some of it', () => {
  for (const wrong of [10, 17, 29]) {
    const peeks = new Peeks();
    peeks.add({ offset: 10, bytes: content.slice(10, 30).map((byte, i) => byte ^ (i + 10 === wrong)) });
    const arrive = (start) => peeks.compare(start, content.subarray(start, start + 7));
    for (let start = 0; start + 7 <= wrong; start += 7) arrive(start);
    assert.throws(() => arrive(wrong - (wrong % 7)), /changed on the server/);
  }
});

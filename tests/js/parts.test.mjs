import assert from 'node:assert/strict';
import { test } from 'node:test';
import { importSource } from './support.mjs';

const { Parts } = await importSource('files/parts.ts');

const MIB = 1 << 20;
const content = new Uint8Array(Uint32Array.from({ length: 6.5 * MIB }, (_, i) => i * 2654435761).buffer);

function received(...chunkSizes) {
  const parts = new Parts(() => true);
  for (let turn = 0; parts.size < content.length; turn++) {
    parts.add(content.slice(parts.size, parts.size + chunkSizes[turn % chunkSizes.length]));
  }
  return parts;
}

test('any range reads the same from Blobs, from recent chunks and from the open end', async () => {
  const parts = received(1, 70_001, 5 * MIB, 3);
  for (let offset = 0; offset < content.length; offset += 2 * MIB - 1) {
    for (const length of [0, 1, 70_003, 9 * MIB]) {
      const expected = content.subarray(offset, offset + length);
      assert.equal(Buffer.compare(await parts.read(offset, expected.length), expected), 0, `${length} at ${offset}`);
    }
  }
});

test('the digest does not depend on how the file came', async () => {
  const [one, other] = [received(65_536), received(3 * MIB, 11)];
  for (const parts of [one, other]) parts.seal();
  assert.equal(await one.digest(), await other.digest());
});

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { runInNewContext } from 'node:vm';
import { Tensor } from 'weft-onnx';

test('takes its type from the first argument or from the data', () => {
  const cases = [
    [new Tensor('int64', [1, 2n], [2, 1]), 'int64', [2, 1], BigInt64Array.of(1n, 2n)],
    [new Tensor('bool', [true, false]), 'bool', [2], Uint8Array.of(1, 0)],
    [new Tensor([true]), 'bool', [1], Uint8Array.of(1)],
    [new Tensor(Float32Array.of(3), []), 'float32', [], Float32Array.of(3)],
    [new Tensor(new Uint16Array(0), [0, 5]), 'uint16', [0, 5], new Uint16Array(0)],
    [new Tensor('float16', Uint16Array.of(0x3c00)), 'float16', [1], Uint16Array.of(0x3c00)],
    [new Tensor('uint4', Uint8Array.of(0x21, 0x03), [3]), 'uint4', [3], Uint8Array.of(0x21, 0x03)],
    [new Tensor(['a', 'b']), 'string', [2], ['a', 'b']],
  ];
  for (const [tensor, ...expected] of cases) assert.deepEqual([tensor.type, tensor.dims, tensor.data], expected);
});

test('accepts an array from another realm', () => {
  assert.equal(new Tensor(runInNewContext('new Float32Array(6)'), [2, 3]).size, 6);
});

test('refuses data that does not fit its type or dims', () => {
  assert.throws(() => new Tensor('float32', new Int32Array(1)), /must be a Float32Array, not Int32Array/);
  assert.throws(() => new Tensor('float32', [1, 2, 3], [2, 2]), /need data of length 4, not 3/);
  assert.throws(() => new Tensor('float32', [], [-1]), /not a shape/);
  assert.throws(() => new Tensor('complex64', [1]), /no tensors of type complex64/);
  assert.throws(() => new Tensor([1, 2]), /does not tell its type/);
});

test('shares its data when reshaped, and has none once disposed', async () => {
  const tensor = new Tensor('int32', [1, 2, 3, 4]);
  assert.equal(tensor.reshape([2, 2]).data, await tensor.getData());
  assert.throws(() => tensor.gpuBuffer, /on the CPU/);
  tensor.dispose();
  assert.equal(tensor.location, 'none');
  assert.throws(() => tensor.data, /disposed/);
});

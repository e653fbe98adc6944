import { badInput } from './errors.js';

/** The array that holds each type. float16 is a Float16Array where JavaScript has one, else its raw bits. */
export interface DataTypeMap {
  float32: Float32Array;
  float64: Float64Array;
  float16: Uint16Array;
  int8: Int8Array;
  int16: Int16Array;
  int32: Int32Array;
  int64: BigInt64Array;
  uint8: Uint8Array;
  uint16: Uint16Array;
  uint32: Uint32Array;
  uint64: BigUint64Array;
  bool: Uint8Array;
  int4: Int8Array;
  uint4: Uint8Array;
  string: string[];
}

export type DataType = keyof DataTypeMap;
export type NumericType = Exclude<DataType, 'string'>;
export type NumericData = DataTypeMap[NumericType];

export interface Layout {
  readonly type: NumericType;
  /** As in ONNX's TensorProto. */
  readonly number: number;
  readonly bits: number;
  readonly array: {
    new (source: number | ArrayBuffer | ArrayLike<never>): NumericData;
    new (buffer: ArrayBuffer, byteOffset: number, length: number): NumericData;
    readonly name: string;
  };
}

const { Float16Array: halfArray = Uint16Array } = globalThis as { Float16Array?: unknown } as {
  Float16Array?: Uint16ArrayConstructor;
};

const layout = (type: NumericType, number: number, bits: number, array: Layout['array']): Layout => ({
  type,
  number,
  bits,
  array,
});

/** The first type with a given array is the one that the array implies. */
export const LAYOUTS: readonly Layout[] = [
  layout('float32', 1, 32, Float32Array),
  layout('uint8', 2, 8, Uint8Array),
  layout('int8', 3, 8, Int8Array),
  layout('uint16', 4, 16, Uint16Array),
  layout('int16', 5, 16, Int16Array),
  layout('int32', 6, 32, Int32Array),
  layout('int64', 7, 64, BigInt64Array),
  layout('bool', 9, 8, Uint8Array),
  layout('float16', 10, 16, halfArray),
  layout('float64', 11, 64, Float64Array),
  layout('uint32', 12, 32, Uint32Array),
  layout('uint64', 13, 64, BigUint64Array),
  layout('uint4', 21, 4, Uint8Array),
  layout('int4', 22, 4, Int8Array),
];

const byType = new Map<string, Layout>(LAYOUTS.map((entry) => [entry.type, entry]));
export const layoutByNumber = new Map(LAYOUTS.map((entry) => [entry.number, entry]));

export function layoutOf(type: string): Layout {
  const found = byType.get(type);
  if (found) return found;
  throw badInput(`Weft has no tensors of type ${String(type)}; use one of ${[...byType.keys()].join(', ')}`);
}

/** The array that every build of ONNX Runtime takes, which for float16 is that of its bits. */
export function rawArray({ type, array }: Layout): Layout['array'] {
  return type === 'float16' ? Uint16Array : array;
}

/** Unlike instanceof, this holds for arrays from another realm, as under Jest or in an iframe. */
export function arrayName(data: unknown): string | undefined {
  return ArrayBuffer.isView(data) ? (data as Uint8Array)[Symbol.toStringTag] : undefined;
}

export function elementCount(dims: readonly number[]): number {
  if (!Array.isArray(dims)) throw badInput('dims must be an array of sizes');
  let count = 1;
  for (const size of dims) {
    if (!Number.isSafeInteger(size) || size < 0) {
      throw badInput(`dims [${dims.join(', ')}] are not a shape; each must be a whole number, 0 or more`);
    }
    count *= size;
  }
  return count;
}

export function byteSize({ bits }: Layout, count: number): number {
  return Math.ceil((count * bits) / 8);
}

/** Fails unless `data` holds exactly a tensor of this type and shape. */
export function checkData(layout: Layout, data: unknown, dims: readonly number[]): asserts data is NumericData {
  const name = arrayName(data);
  const alternative = layout.type === 'float16' ? 'Uint16Array' : layout.type === 'uint8' ? 'Uint8ClampedArray' : '';
  if (name !== layout.array.name && name !== alternative) {
    throw badInput(`${layout.type} data must be a ${layout.array.name}, not ${name ?? typeof data}`);
  }
  const { byteLength, length, BYTES_PER_ELEMENT } = data as NumericData;
  const needed = byteSize(layout, elementCount(dims));
  if (byteLength !== needed) {
    throw badInput(`dims [${dims.join(', ')}] need data of length ${needed / BYTES_PER_ELEMENT}, not ${length}`);
  }
}

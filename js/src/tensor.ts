import type { CacheMirror } from './cache-mirror.js';
import {
  arrayName,
  checkData,
  type DataType,
  type DataTypeMap,
  elementCount,
  LAYOUTS,
  layoutOf,
  type NumericType,
} from './dtypes.js';
import { badInput } from './errors.js';

export type TensorData = DataTypeMap[DataType];
export type DataLocation = 'cpu' | 'gpu-buffer' | 'none';
type PlainData = readonly number[] | readonly bigint[] | readonly boolean[] | readonly string[];

/** A tensor's data on the GPU. */
export interface GpuData {
  readonly buffer: GPUBuffer;
  download?: (() => Promise<TensorData>) | undefined;
  dispose?: (() => void) | undefined;
}

export interface GpuBufferOptions<T extends NumericType> {
  dataType?: T;
  dims: readonly number[];
  download?: () => Promise<DataTypeMap[T]>;
  dispose?: () => void;
}

function impliedType(data: unknown): DataType {
  if (Array.isArray(data) && typeof data[0] === 'string') return 'string';
  if (Array.isArray(data) && typeof data[0] === 'boolean') return 'bool';
  const name = arrayName(data)?.replace('Clamped', '');
  const type = LAYOUTS.find((layout) => layout.array.name === name)?.type;
  if (type) return type;
  throw badInput("this data does not tell its type; name it, as in new Tensor('float32', data, dims)");
}

function fromPlainArray(type: NumericType, values: PlainData): TensorData {
  const { array, bits } = layoutOf(type);
  if (bits < 8 || (type === 'float16' && array === Uint16Array)) {
    throw badInput(`${type} data cannot be a plain array; pass its raw bits in a ${array.name}`);
  }
  const elements = type === 'int64' || type === 'uint64' ? values.map(BigInt) : values;
  return new array(elements as never[]);
}

/** ONNX Runtime's Tensor. */
export class Tensor<T extends DataType = DataType> {
  readonly type: T;
  dims: readonly number[];
  readonly size: number;
  /** @internal */
  onHost: TensorData | undefined;
  /** @internal */
  onGpu: GpuData | undefined = undefined;
  /** @internal */
  mirror: CacheMirror | undefined = undefined;

  constructor(type: T, data: DataTypeMap[T] | PlainData, dims?: readonly number[]);
  constructor(data: DataTypeMap[T] | readonly boolean[], dims?: readonly number[]);
  constructor(first: T | TensorData | PlainData, second?: TensorData | PlainData, third?: readonly number[]) {
    const typed = typeof first === 'string';
    const type = typed ? first : impliedType(first);
    const given = typed ? second : first;
    const dims = ((typed ? third : second) ?? [given?.length ?? 0]) as readonly number[];
    this.type = type as T;
    this.dims = dims;
    this.size = elementCount(dims);
    if (type === 'string') {
      if (!Array.isArray(given) || given.length !== this.size) {
        throw badInput(`dims [${dims.join(', ')}] need an array of ${this.size} strings`);
      }
      this.onHost = given;
    } else {
      this.onHost = Array.isArray(given) ? fromPlainArray(type as NumericType, given) : (given as TensorData);
      checkData(layoutOf(type), this.onHost, dims);
    }
  }

  /** Wraps a buffer of `env.webgpu.device`, which stays the caller's. */
  static fromGpuBuffer<T extends NumericType = 'float32'>(buffer: GPUBuffer, options: GpuBufferOptions<T>): Tensor<T> {
    const { dataType = 'float32' as T, dims, download, dispose } = options;
    layoutOf(dataType);
    return Tensor.assemble(dataType, dims, undefined, { buffer, download, dispose });
  }

  /** @internal Skips the constructor's checks. */
  static assemble<T extends DataType>(
    type: T,
    dims: readonly number[],
    onHost: TensorData | undefined,
    onGpu: GpuData | undefined,
    mirror?: CacheMirror,
  ): Tensor<T> {
    const size = elementCount(dims);
    return Object.assign(Object.create(Tensor.prototype), { type, dims, size, onHost, onGpu, mirror });
  }

  get location(): DataLocation {
    return this.onHost || this.mirror ? 'cpu' : this.onGpu ? 'gpu-buffer' : 'none';
  }

  get data(): DataTypeMap[T] {
    if (this.mirror) this.onHost ??= new (layoutOf(this.type).array)(this.mirror.assemble());
    if (this.onHost) return this.onHost as DataTypeMap[T];
    throw this.misplaced('the data is on the GPU; await getData() to download it');
  }

  get gpuBuffer(): GPUBuffer {
    if (this.onGpu) return this.onGpu.buffer;
    throw this.misplaced("the data is on the CPU; ask for preferredOutputLocation: 'gpu-buffer'");
  }

  /** Downloads the data if need be, after which the tensor is on the CPU. `release` frees the GPU's copy. */
  async getData(release = false): Promise<DataTypeMap[T]> {
    if (this.location === 'cpu') return this.data;
    const { onGpu } = this;
    if (!onGpu?.download) throw this.misplaced('this tensor cannot download itself; give fromGpuBuffer a download');
    const data = await onGpu.download();
    if (this.onGpu === onGpu) {
      if (release) this.dispose();
      this.onHost = data;
    }
    return data as DataTypeMap[T];
  }

  reshape(dims: readonly number[]): Tensor<T> {
    return new Tensor(this.type, this.data, dims);
  }

  dispose(): void {
    this.onGpu?.dispose?.();
    this.mirror?.dropTwin();
    this.mirror = undefined;
    this.onGpu = undefined;
    this.onHost = undefined;
  }

  private misplaced(message: string): Error {
    return badInput(this.location === 'none' ? 'the tensor was disposed; dispose it after its last use' : message);
  }
}

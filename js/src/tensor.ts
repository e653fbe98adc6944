import { Tensor as OrtTensor, type TensorFromUrlOptions } from 'onnxruntime-common';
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
type GivenData = TensorData | Uint8ClampedArray | PlainData;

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

/** How many tensors besides the first share data on the GPU, as `reshape` makes them. */
const sharers = new WeakMap<GpuData, number>();

// Object.assign and postMessage copy only a tensor's own, enumerable properties. On the CPU, those are the ones that
// ONNX Runtime's have had: `data` in old versions, which transformers.js 2 counts on, and `cpuData` in later ones.
const OWN_DATA: PropertyDescriptor & ThisType<Tensor> = {
  enumerable: true,
  configurable: true,
  get() {
    return this.hostData();
  },
  set(data) {
    this.cpuData = data;
  },
};

/** ONNX Runtime's Tensor. */
export class Tensor<T extends DataType = DataType> {
  declare readonly type: T;
  declare dims: readonly number[];
  declare readonly size: number;
  /** @internal */
  declare cpuData: TensorData | undefined;
  /** @internal */
  declare dataLocation: DataLocation;
  /** @internal */
  declare onGpu: GpuData | undefined;
  /** @internal */
  declare mirror: CacheMirror | undefined;
  declare toImageData: OrtTensor['toImageData'];
  declare toDataURL: OrtTensor['toDataURL'];

  constructor(type: T, data: DataTypeMap[T] | Uint8ClampedArray | PlainData, dims?: readonly number[]);
  constructor(data: DataTypeMap[T] | Uint8ClampedArray | readonly boolean[], dims?: readonly number[]);
  constructor(first: T | GivenData, second?: GivenData, third?: readonly number[]) {
    const typed = typeof first === 'string';
    const type = typed ? first : impliedType(first);
    const given = typed ? second : first;
    const dims = ((typed ? third : second) ?? [given?.length ?? 0]) as readonly number[];
    const size = elementCount(dims);
    let data: unknown = given;
    if (type === 'string') {
      if (!Array.isArray(given) || given.length !== size) {
        throw badInput(`dims [${dims.join(', ')}] need an array of ${size} strings`);
      }
    } else {
      if (Array.isArray(given)) data = fromPlainArray(type as NumericType, given);
      checkData(layoutOf(type), data, dims);
    }
    Object.assign(this, { type, dims, size }).placeOnHost(data as TensorData);
  }

  /** Any copy of onnxruntime-common makes tensors that will do. */
  static [Symbol.hasInstance](value: unknown): boolean {
    // biome-ignore lint/complexity/noThisInStatic: a subclass asks through this method too
    if (this !== Tensor) return Function.prototype[Symbol.hasInstance].call(this, value);
    const { dataLocation, getData } = Object(value) as Partial<Tensor>;
    return typeof dataLocation === 'string' && typeof getData === 'function';
  }

  /** Wraps a buffer of `env.webgpu.device`, which stays the caller's. */
  static fromGpuBuffer<T extends NumericType = 'float32'>(buffer: GPUBuffer, options: GpuBufferOptions<T>): Tensor<T> {
    const { dataType = 'float32' as T, dims, download, dispose } = options;
    layoutOf(dataType);
    return Tensor.assemble(dataType, dims, undefined, { buffer, download, dispose });
  }

  static fromPinnedBuffer<T extends NumericType>(type: T, data: DataTypeMap[T], dims?: readonly number[]): Tensor<T> {
    return new Tensor(type, data, dims);
  }

  static async fromImage(
    image: ImageData | HTMLImageElement | ImageBitmap | string,
    options?: TensorFromUrlOptions,
  ): Promise<Tensor<'float32' | 'uint8'>> {
    const { type, dims, data } = await OrtTensor.fromImage(image as string, options);
    return Tensor.assemble(type, dims, data, undefined);
  }

  /** @internal Skips the constructor's checks. */
  static assemble<T extends DataType>(
    type: T,
    dims: readonly number[],
    onHost: TensorData | undefined,
    onGpu: GpuData | undefined,
    mirror?: CacheMirror,
  ): Tensor<T> {
    const tensor: Tensor<T> = Object.assign(Object.create(Tensor.prototype), { type, dims, size: elementCount(dims) });
    if (onHost || mirror) tensor.placeOnHost(onHost);
    else tensor.dataLocation = 'gpu-buffer';
    if (onGpu) Object.defineProperty(tensor, 'onGpu', { value: onGpu, writable: true });
    if (mirror) Object.defineProperty(tensor, 'mirror', { value: mirror, writable: true });
    return tensor;
  }

  get location(): DataLocation {
    return this.dataLocation;
  }

  get data(): DataTypeMap[T] {
    return this.hostData();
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
      this.placeOnHost(data);
    }
    return data as DataTypeMap[T];
  }

  /** The two tensors share their data. On the GPU it lasts until both are disposed of. */
  reshape(dims: readonly number[]): Tensor<T> {
    const { onGpu } = this;
    if (this.location === 'cpu' || !onGpu) return new Tensor(this.type, this.data, dims);
    if (elementCount(dims) !== this.size) {
      throw badInput(`dims [${dims.join(', ')}] do not hold ${this.size} elements; keep their number when you reshape`);
    }
    sharers.set(onGpu, (sharers.get(onGpu) ?? 0) + 1);
    return Tensor.assemble(this.type, dims, undefined, onGpu);
  }

  dispose(): void {
    const { onGpu, mirror } = this;
    if (onGpu) {
      const others = sharers.get(onGpu);
      if (others) sharers.set(onGpu, others - 1);
      else onGpu.dispose?.();
      this.onGpu = undefined;
    }
    if (mirror) {
      mirror.dropTwin();
      this.mirror = undefined;
    }
    if (this.location === 'cpu') Object.defineProperty(this, 'data', { enumerable: false });
    this.cpuData = undefined;
    this.dataLocation = 'none';
  }

  /** @internal */
  hostData(): DataTypeMap[T] {
    if (this.mirror) this.cpuData ??= new (layoutOf(this.type).array)(this.mirror.assemble());
    if (this.cpuData) return this.cpuData as DataTypeMap[T];
    throw this.misplaced('the data is on the GPU; await getData() to download it');
  }

  /** `data` comes before `cpuData`, so that whatever copies both has a mirror assembled by then. */
  private placeOnHost(data: TensorData | undefined): void {
    Object.defineProperty(this, 'data', OWN_DATA);
    this.cpuData = data;
    this.dataLocation = 'cpu';
  }

  private misplaced(message: string): Error {
    return badInput(this.location === 'none' ? 'the tensor was disposed; dispose it after its last use' : message);
  }
}

// This gives it toImageData and toDataURL, and passes the instanceof of libraries that import onnxruntime-common.
Object.setPrototypeOf(Tensor.prototype, OrtTensor.prototype);

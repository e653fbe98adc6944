import type * as Ort from 'onnxruntime-common';
import type { DataType } from './dtypes.js';
import type { Tensor } from './tensor.js';

/** Bytes, or a Blob, or where to find them: a URL, hf:owner/name/path, or in Node a path. */
export type FileLike = string | URL | Uint8Array | ArrayBufferLike | Blob;

export type EngineName = 'weft' | 'onnxruntime';
export type HandOver = 'auto' | 'never';

/** ONNX Runtime's other options matter only if it takes the session over. */
export interface SessionOptions {
  /**
   * On Weft, every provider runs on WebGPU. `{ name: 'webgpu', device }` gives the session the app's own GPUDevice.
   * With none, a model of one node runs on the CPU where that is quicker.
   */
  executionProviders?: readonly (string | Provider)[];
  /** 'never' makes a session fail where ONNX Runtime would take it over. */
  handOver?: HandOver;
  /** The files that the model names. Those left out are looked for beside it. */
  externalData?: readonly (string | { readonly path: string; readonly data: FileLike })[];
  /** Sent with the requests for the model and its external data: `{ Authorization: 'Bearer ...' }`. */
  headers?: Readonly<Record<string, string>>;
  freeDimensionOverrides?: Readonly<Record<string, number>>;
  preferredOutputLocation?: OutputLocation | Readonly<Record<string, OutputLocation>>;
  /** Above 2, warnings are not printed. */
  logSeverityLevel?: number;
  signal?: AbortSignal;
  /** Reports the bytes of weights that have reached the GPU. */
  onProgress?: (progress: { loaded: number; total: number }) => void;
  /** Lets tensor cores multiply an f32 model's matrices, rounded to f16. Sums and all tensors stay f32. */
  f16Products?: boolean;
  /** Keeps to one plan for each size, and ignores tuning, so that equal inputs give equal bits. */
  repeatable?: boolean;
  /** The most bytes to hold on the GPU. The work is chunked to fit, or refused with the least budget that would do. */
  memoryBudget?: number;
  /** @internal For tests and benchmarks. */
  weft?: {
    limits?: 'default';
    adapter?: string;
    memoryBudget?: number;
    fuse?: boolean;
  };
  [ignored: string]: unknown;
}

/** Of ONNX Runtime's settings for a provider, Weft reads `device` alone. */
export type Provider =
  | { readonly name: string; readonly device?: GPUDevice }
  | Exclude<Ort.InferenceSession.ExecutionProviderConfig, string>;

export type OutputLocation = 'cpu' | 'cpu-pinned' | 'gpu-buffer';

export interface RunOptions {
  signal?: AbortSignal;
  /** Makes the call fail without running. */
  terminate?: boolean;
  [ignored: string]: unknown;
}

/** Read by its fields, so that ONNX Runtime's own Tensor will do. */
export interface TensorLike {
  readonly type: string;
  readonly dims: readonly number[];
  readonly location?: string;
  readonly data?: unknown;
  readonly gpuBuffer?: unknown;
}

export type Feeds = Readonly<Record<string, TensorLike>>;
/** The names of the outputs to return, or for each of them null or a tensor to fill. */
export type Fetches = readonly string[] | Readonly<Record<string, Tensor | null>>;
export type Outputs = Record<string, Tensor>;

export type ValueMetadata =
  | { readonly name: string; readonly isTensor: false }
  | {
      readonly name: string;
      readonly isTensor: true;
      readonly type: DataType;
      readonly shape: readonly (number | string)[];
    };

export interface KernelProfile {
  kind: string;
  /** The type and shape that the kernel writes. */
  result: string;
  /** The ONNX nodes behind it. */
  nodes: string[];
  milliseconds: number;
  flops: number;
  /** Of the tensors that it reads and writes. */
  bytes: number;
}

export interface Stats {
  /** In the latest run. */
  dispatches: number;
  /** These four count what was made since the session began. */
  variants: number;
  pipelines: number;
  buffers: number;
  bindGroups: number;
  weightBytes: number;
  activationBytes: number;
  peakBytes: number;
}

export interface DeviceDescription {
  name: string;
  vendor: string;
  /** Whether a CPU stands in for the GPU. */
  software: boolean;
  /** The optional WebGPU features that Weft uses. */
  features: string[];
  limits: Record<string, number>;
}

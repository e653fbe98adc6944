import type { Feeds, SessionOptions } from './types.js';

/** An entry of `weft devices --json`. */
export interface SavedDevice {
  name: string;
  vendor?: string;
  features?: string[];
  min_subgroup_size?: number;
  max_subgroup_size?: number;
  subgroup_matrices?: { component: string; result: string; m: number; n: number; k: number; typed?: boolean }[];
  limits: Record<string, number>;
}

export interface AssessOptions
  extends Pick<SessionOptions, 'executionProviders' | 'freeDimensionOverrides' | 'headers' | 'signal'> {
  /** Sizes by their role. Unlike freeDimensionOverrides, they stay free for the compiler. */
  batch?: number;
  tokens?: number;
  context?: number;
  imageSize?: number;
  /** For inputs whose values decide shapes. The others are generated. */
  inputs?: Feeds;
  /** A length that the weights decide, or such values by the node that needs them. */
  hints?: number | Readonly<Record<string, number>>;
  /** As for a session. */
  f16Products?: boolean;
  /** In bytes. */
  memoryBudget?: number;
  /** Uses no GPU, and plans for WebGPU's default limits unless there is a profile. */
  planOnly?: boolean;
  /** Implies planOnly. Of a list, the first counts. */
  profile?: 'default' | 'phone' | 'old-desktop' | SavedDevice | readonly SavedDevice[];
  /** The time budget for running kernels: 3 by default. */
  seconds?: number;
  /** Also gives a small copy of the model, which is assessed alike. */
  weightless?: boolean;
  /** @internal For tests and benchmarks. */
  weft?: SessionOptions['weft'];
}

/** The figures that do not apply, or were not measured, are absent. */
export interface AssessedFigures {
  downloadBytes: number;
  dispatches?: number;
  pipelines?: number;
  weightBytes?: number;
  activationBytes?: number;
  peakBytes?: number;
  /** The most held at once in all buffers, with results and caches left on the GPU. */
  totalBytes?: number;
  largestBatch?: number;
  largestContext?: number;
  loadMs?: number;
  firstRunMs?: number;
  runMs?: number;
  cacheBytesPerToken?: number;
  generationBytes?: number;
  firstTokenMs?: number;
  tokensPerSecond?: number;
}

export type RepositoryType = 'fp32' | 'fp16' | 'q8' | 'int8' | 'uint8' | 'bnb4' | `q${1 | 2 | 4}${'' | 'f16'}`;

export interface Assessment extends AssessedFigures {
  runs: boolean;
  /** One sentence. */
  verdict: string;
  model: string;
  device: string;
  blockers: { node: string | null; op: string | null; message: string; file?: string }[];
  /** Of a repository: the type to fetch, the files that a pipeline loads in it, and the options for `pipeline`. */
  dtype?: RepositoryType;
  files?: string[];
  options?: { dtype: RepositoryType; device: 'webgpu' };
  basis: { [Figure in keyof AssessedFigures]: 'computed' | 'measured' | 'extrapolated' };
  memoryBudget?: number;
  tokens?: number;
  context?: number;
  dims: Record<string, number>;
  assumedDims: string[];
  /** If there are any, it cannot tell whether the model runs until they are given sizes. */
  neededDims: string[];
  /** Likewise for inputs whose values decide shapes, which `inputs` must give. */
  neededInputs: string[];
  /** Likewise for nodes at which the weights decide a shape, for which `hints` must give a value. */
  neededHints: string[];
  hints: { node: string; op: string; meaning: string; value: number; given: boolean }[];
  notes: string[];
  fetched: { bytes: number; requests: number; roundTrips: number };
  /** Of several models, the best first. The other fields describe that one. */
  variants?: Assessment[];
  weightless?: Uint8Array;
}

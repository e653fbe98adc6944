import type { RunRequest } from './fetches.js';
import type { GenerationRequest } from './generation/request.js';
import type { TokenSource } from './generation/token-source.js';
import type { EngineName, Feeds, KernelProfile, Outputs, Stats, ValueMetadata } from './types.js';

/** What runs a session. It takes the feeds at the call, and performs calls that overlap one after another. */
export interface Engine {
  readonly name: EngineName;
  readonly inputs: readonly ValueMetadata[];
  readonly outputs: readonly ValueMetadata[];
  run(feeds: Feeds, request: RunRequest): Promise<Outputs>;
  profile(feeds: Feeds): Promise<KernelProfile[]>;
  /** Only Weft generates. */
  generate?(request: GenerationRequest, earlier?: TokenSource): TokenSource;
  tune?(signal?: AbortSignal): Promise<unknown>;
  /** For ONNX Runtime's own profiler. */
  endProfiling?(): void;
  stats(): Stats;
  /** Waits for the calls already made. */
  release(): Promise<void>;
}

import type { Engine } from './engine.js';
import { env } from './env.js';
import { badInput, quote, WeftError } from './errors.js';
import { parseRunArguments } from './fetches.js';
import { type GenerateOptions, Generation } from './generation/generation.js';
import type { TokenIds } from './generation/request.js';
import { openEngine } from './hand-over/open.js';
import { reportKernels } from './profiling.js';
import type {
  EngineName,
  Feeds,
  Fetches,
  FileLike,
  KernelProfile,
  Outputs,
  RunOptions,
  SessionOptions,
  Stats,
  TensorLike,
  ValueMetadata,
} from './types.js';
import { isLogged, warnOnce } from './warnings.js';

/** Rejects as soon as the signal fires. The work itself stops at its next wait. */
function abortable<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    signal.addEventListener('abort', abort);
    if (signal.aborted) abort();
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}

/** ONNX Runtime's InferenceSession. */
export class InferenceSession {
  readonly inputNames: readonly string[];
  readonly outputNames: readonly string[];
  readonly inputMetadata: readonly ValueMetadata[];
  readonly outputMetadata: readonly ValueMetadata[];
  /** @internal transformers.js 3 releases a session through this. */
  readonly handler = { dispose: () => this.release() };

  readonly #engine: Engine;
  readonly #inputs: ReadonlySet<string>;
  readonly #warns: boolean;
  #isProfiling = false;
  #released: Promise<void> | undefined;

  /** @internal */
  constructor(engine: Engine, options: SessionOptions) {
    this.#engine = engine;
    this.inputMetadata = engine.inputs;
    this.outputMetadata = engine.outputs;
    this.inputNames = engine.inputs.map(({ name }) => name);
    this.outputNames = engine.outputs.map(({ name }) => name);
    this.#inputs = new Set(this.inputNames);
    this.#warns = isLogged('warning', options);
  }

  static create(model: FileLike, options?: SessionOptions): Promise<InferenceSession>;
  static create(
    buffer: ArrayBufferLike,
    byteOffset: number,
    byteLength?: number,
    options?: SessionOptions,
  ): Promise<InferenceSession>;
  static async create(model: FileLike, ...rest: (number | SessionOptions | undefined)[]): Promise<InferenceSession> {
    const [byteOffset, byteLength] = rest.filter((argument) => typeof argument === 'number');
    const options = rest.find((argument) => typeof argument === 'object') ?? {};
    const file = byteOffset === undefined ? model : new Uint8Array(model as ArrayBufferLike, byteOffset, byteLength);
    return new InferenceSession(await abortable(openEngine(file, options), options.signal), options);
  }

  /** @internal Keeps Vue from wrapping the session in a proxy, which would hide its private fields. */
  get [Symbol.toStringTag](): string {
    return 'InferenceSession';
  }

  /** What runs the next call. It can change from 'weft' to 'onnxruntime', and never back. */
  get engine(): EngineName {
    return this.#engine.name;
  }

  /** Calls that overlap run one after another. */
  run(feeds: Feeds, options?: RunOptions): Promise<Outputs>;
  run(feeds: Feeds, fetches: Fetches, options?: RunOptions): Promise<Outputs>;
  async run(feeds: Feeds, second?: Fetches | RunOptions, third?: RunOptions): Promise<Outputs> {
    const request = parseRunArguments(this.outputNames, second, third);
    const isProfiled = this.engine === 'weft' && (this.#isProfiling || env.webgpu.profiling?.mode === 'default');
    const accepted = this.#accept(feeds);
    const work = this.#engine.run(accepted, request);
    // The run reports whatever would make the profile fail.
    const reported = isProfiled && this.#engine.profile(accepted).then(reportKernels, () => {});
    return await abortable(reported ? Promise.all([work, reported]).then(() => work) : work, request.signal);
  }

  /** Continues a decoder's prompt. Of a batch, each step has a token for every prompt, or null after its last. */
  generate(prompt: TokenIds, options?: GenerateOptions): Generation;
  generate(prompts: readonly TokenIds[], options?: GenerateOptions): Generation<(number | null)[]>;
  generate(prompts: unknown, options: GenerateOptions = {}): Generation<unknown> {
    this.#checkAlive();
    const start = this.engine === 'weft' && this.#engine.generate?.bind(this.#engine);
    if (!start) throw new WeftError('unsupported', 'ONNX Runtime has taken the session over; call it with run');
    return new Generation(prompts, options, start);
  }

  /** Runs the model once, timing each kernel. */
  async profile(feeds: Feeds): Promise<KernelProfile[]> {
    return this.#engine.profile(this.#accept(feeds));
  }

  /** Does now what a session otherwise does in idle time: it times the kernels that have run, and plans for other sizes. */
  async tune({ signal }: Pick<RunOptions, 'signal'> = {}): Promise<void> {
    this.#checkAlive();
    await this.#engine.tune?.(signal);
  }

  /** Until `endProfiling`, each run's kernels go to `env.webgpu.profiling.ondata`. */
  startProfiling(): void {
    this.#isProfiling = true;
  }

  endProfiling(): void {
    this.#isProfiling = false;
    if (!this.#released) this.#engine.endProfiling?.();
  }

  stats(): Stats {
    this.#checkAlive();
    return this.#engine.stats();
  }

  /** Frees the weights once the calls already made have ended. Outputs on the GPU stay valid. */
  release(): Promise<void> {
    this.#released ??= this.#engine.release();
    return this.#released;
  }

  #checkAlive(): void {
    if (this.#released) throw badInput('the session was released; create a new one');
  }

  /** Leaves out the feeds that the model lacks, as onnxruntime-node does. Libraries feed one set to many models. */
  #accept(feeds: Feeds): Feeds {
    this.#checkAlive();
    if (typeof feeds !== 'object' || feeds === null || Array.isArray(feeds) || Array.isArray(feeds.dims)) {
      throw badInput('the feeds are not an object of tensors; pass { inputName: tensor }');
    }
    const accepted: Record<string, TensorLike> = Object.create(null);
    for (const name of Object.keys(feeds)) {
      const tensor = feeds[name];
      if (tensor === undefined) continue;
      if (this.#inputs.has(name)) accepted[name] = tensor;
      else if (this.#warns) warnOnce(`the model has no input ${quote(name)}, so that feed is ignored`);
    }
    return accepted;
  }
}

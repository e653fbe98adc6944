import { RecentMirrors } from './cache-mirror.js';
import type { Call } from './core/call.js';
import { badInput } from './errors.js';
import { TakenFeeds } from './feeds.js';
import { fill, outputsKeptOnGpu, parseRunArguments, type RunRequest } from './fetches.js';
import { isDurable } from './files/model-files.js';
import { type LoadedModel, loadModel, ownDevice, unloadModel } from './loaded-model.js';
import type {
  Feeds,
  Fetches,
  FileLike,
  KernelProfile,
  Outputs,
  RunOptions,
  SessionOptions,
  Stats,
  ValueMetadata,
} from './types.js';

const forgotten = new FinalizationRegistry(unloadModel);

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

/** How to load the model on a new device, unless that would mean holding its bytes or replacing the app's device. */
function reloader(
  { versions }: LoadedModel,
  model: FileLike,
  options: SessionOptions,
): (() => Promise<LoadedModel>) | undefined {
  const { signal: _signal, onProgress: _onProgress, ...lasting } = options;
  const external = (options.externalData ?? []).map((entry) => (typeof entry === 'string' ? entry : entry.data));
  return [model, ...external].every(isDurable) && !ownDevice(options)
    ? () => loadModel(model, lasting, versions)
    : undefined;
}

/** ONNX Runtime's InferenceSession. */
export class InferenceSession {
  readonly inputNames: readonly string[];
  readonly outputNames: readonly string[];
  readonly inputMetadata: readonly ValueMetadata[];
  readonly outputMetadata: readonly ValueMetadata[];
  /** @internal transformers.js 3 releases a session through this. */
  readonly handler = { dispose: () => this.release() };

  #model: LoadedModel;
  readonly #reload: (() => Promise<LoadedModel>) | undefined;
  readonly #keptOnGpu: ReadonlySet<string>;
  readonly #mirrors = new RecentMirrors();
  /** Settles once every call made so far has ended. Undefined while there is none. */
  #busy: Promise<void> | undefined;
  #released: Promise<void> | undefined;

  private constructor(loaded: LoadedModel, model: FileLike, options: SessionOptions) {
    this.#model = loaded;
    this.#reload = reloader(loaded, model, options);
    this.inputMetadata = loaded.inputs;
    this.outputMetadata = loaded.outputs;
    this.inputNames = loaded.inputs.map(({ name }) => name);
    this.outputNames = loaded.outputs.map(({ name }) => name);
    this.#keptOnGpu = outputsKeptOnGpu(this.outputNames, options);
    forgotten.register(this, loaded, this);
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
    const loaded = await abortable(loadModel(file, options), options.signal);
    try {
      return new InferenceSession(loaded, file, options);
    } catch (error) {
      unloadModel(loaded);
      throw error;
    }
  }

  /** @internal For a session that the core owns, and frees. */
  static borrow(loaded: LoadedModel, options: SessionOptions): InferenceSession {
    const session = new InferenceSession(loaded, new Uint8Array(), options);
    forgotten.unregister(session);
    return session;
  }

  /** @internal Keeps Vue from wrapping the session in a proxy, which would hide its private fields. */
  get [Symbol.toStringTag](): string {
    return 'InferenceSession';
  }

  /** Calls that overlap run one after another. */
  run(feeds: Feeds, options?: RunOptions): Promise<Outputs>;
  run(feeds: Feeds, fetches: Fetches, options?: RunOptions): Promise<Outputs>;
  async run(feeds: Feeds, second?: Fetches | RunOptions, third?: RunOptions): Promise<Outputs> {
    const request = parseRunArguments(this.outputNames, second, third);
    const work = this.#enqueue(feeds, (call) => this.#run(call, request));
    return await abortable(work, request.signal);
  }

  /** Runs the model once, timing each kernel. */
  async profile(feeds: Feeds): Promise<KernelProfile[]> {
    return this.#enqueue(feeds, async (call) => {
      const { wasm } = call.caller.device.core;
      return JSON.parse(await call.perform(() => wasm.weft_start_profile(call.pointer, this.#model.session)));
    });
  }

  stats(): Stats {
    this.#checkAlive();
    const { wasm, heap } = this.#model.caller.device.core;
    return JSON.parse(heap.readText(wasm.weft_session_stats(this.#model.session)));
  }

  /** Frees the weights once the calls already made have ended. Outputs on the GPU stay valid. */
  release(): Promise<void> {
    this.#released ??= Promise.resolve(this.#busy).then(() => this.#unload());
    return this.#released;
  }

  #checkAlive(): void {
    if (this.#released) throw badInput('the session was released; create a new one');
  }

  #unload(): void {
    forgotten.unregister(this);
    this.#mirrors.replace([]);
    unloadModel(this.#model);
  }

  /** Takes the feeds now, and performs the call in its turn. */
  #enqueue<T>(feeds: Feeds, perform: (call: Call) => Promise<T>): Promise<T> {
    this.#checkAlive();
    const taken = new TakenFeeds(this.#model.caller.device, feeds);
    const attempt = async () => {
      try {
        return await perform(taken.newCall(this.#model.caller));
      } catch (error) {
        if (!this.#model.caller.device.gpu.lost) throw error;
        await this.#recover();
        return await perform(taken.newCall(this.#model.caller));
      } finally {
        taken.free();
      }
    };
    const result = this.#busy ? this.#busy.then(attempt) : attempt();
    const leave = () => {
      if (this.#busy === busy) this.#busy = undefined;
    };
    const busy = result.then(leave, leave);
    this.#busy = busy;
    return result;
  }

  async #recover(): Promise<void> {
    if (!this.#model.caller.device.gpu.lost || !this.#reload) return;
    const reloaded = await this.#reload();
    this.#unload();
    this.#model = reloaded;
    forgotten.register(this, reloaded, this);
  }

  async #run(call: Call, { names, targets, signal }: RunRequest): Promise<Outputs> {
    const { core, gpu } = call.caller.device;
    const { wasm, heap } = core;
    for (const name of names) {
      if (names !== this.outputNames) wasm.weft_call_fetch(call.pointer, heap.text(name));
      const target = targets?.[name];
      const kept = target ? target.location === 'gpu-buffer' : this.#keptOnGpu.has(name);
      if (kept) wasm.weft_call_keep_on_gpu(call.pointer, heap.text(name));
    }
    await call.perform(() => wasm.weft_start_run(call.pointer, this.#model.session), signal);
    this.#mirrors.replace(call.mirrors);

    const entries = names.flatMap((name, index) => {
      const output = call.outputs[index];
      const target = targets?.[name];
      if (!output || !target) return output ? [[name, output] as const] : [];
      try {
        fill(gpu, name, target, output);
      } finally {
        output.dispose();
      }
      return [[name, target] as const];
    });
    return Object.fromEntries(entries);
  }
}

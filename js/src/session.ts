import { RecentMirrors } from './cache-mirror.js';
import { Call } from './core/call.js';
import type { Engine } from './engine.js';
import { TakenFeeds } from './feeds.js';
import { fill, outputsKeptOnGpu, type RunRequest } from './fetches.js';
import { isDurable, type Versions } from './files/model-files.js';
import type { GenerationRequest } from './generation/request.js';
import { type GenerationHost, TokenSource } from './generation/token-source.js';
import { IdleWork } from './idle-work.js';
import { type LoadedModel, loadModel, ownDevice, unloadModel } from './loaded-model.js';
import type { Feeds, FileLike, KernelProfile, Outputs, SessionOptions, Stats, ValueMetadata } from './types.js';

const forgotten = new FinalizationRegistry(unloadModel);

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

/** Has a last say when a call fails, while its feeds are still at hand. */
type Rescue<T> = (error: unknown, taken: TakenFeeds) => Promise<T>;

/** A session that Weft runs. */
export class WeftSession implements Engine {
  readonly name = 'weft';
  readonly inputs: readonly ValueMetadata[];
  readonly outputs: readonly ValueMetadata[];

  #model: LoadedModel;
  readonly #reload: (() => Promise<LoadedModel>) | undefined;
  readonly #outputNames: readonly string[];
  readonly #keptOnGpu: ReadonlySet<string>;
  readonly #hasWeights: boolean;
  readonly #mirrors = new RecentMirrors();
  readonly #idleWork = new IdleWork({
    canImprove: () => {
      const { core, gpu } = this.#model.caller.device;
      return !core.crashed && !gpu.lost && core.wasm.weft_session_can_improve(this.#model.session) !== 0;
    },
    improve: () => this.#improve('weft_session_improve'),
  });
  readonly #queue = this.#idleWork.queue;
  readonly #generationHost: GenerationHost = {
    queue: this.#queue,
    sources: new Set(),
    currentModel: () => this.#recover().then(() => this.#model),
  };
  #released: Promise<void> | undefined;

  private constructor(loaded: LoadedModel, model: FileLike, options: SessionOptions) {
    this.#model = loaded;
    this.#reload = reloader(loaded, model, options);
    this.inputs = loaded.inputs;
    this.outputs = loaded.outputs;
    this.#outputNames = loaded.outputs.map(({ name }) => name);
    this.#keptOnGpu = outputsKeptOnGpu(this.#outputNames, options);
    this.#hasWeights = this.stats().weightBytes > 0;
    forgotten.register(this, loaded, this);
  }

  static async create(model: FileLike, options: SessionOptions): Promise<WeftSession> {
    const loaded = await loadModel(model, options);
    try {
      return new WeftSession(loaded, model, options);
    } catch (error) {
      unloadModel(loaded);
      throw error;
    }
  }

  /** For a session that the core owns, and frees. */
  static borrow(loaded: LoadedModel, options: SessionOptions): WeftSession {
    const session = new WeftSession(loaded, new Uint8Array(), options);
    forgotten.unregister(session);
    session.#idleWork.stop();
    return session;
  }

  get versions(): Versions | undefined {
    return this.#model.versions;
  }

  run(feeds: Feeds, request: RunRequest, rescue?: Rescue<Outputs>): Promise<Outputs> {
    return this.#enqueue(feeds, (call) => this.#run(call, request), rescue);
  }

  profile(feeds: Feeds): Promise<KernelProfile[]> {
    return this.#enqueue(feeds, async (call) => {
      const { wasm } = call.caller.device.core;
      return JSON.parse(
        await call.perform(() => wasm.weft_js_session_profile(call.pointer, this.#model.session, call.feeds)),
      );
    });
  }

  generate(request: GenerationRequest, earlier?: TokenSource): TokenSource {
    return new TokenSource(this.#generationHost, request, earlier);
  }

  tune(signal?: AbortSignal): Promise<unknown> {
    return this.#queue.add(async () => {
      await this.#recover();
      return this.#improve('weft_session_tune', signal);
    });
  }

  stats(): Stats {
    const { wasm, heap } = this.#model.caller.device.core;
    return JSON.parse(heap.readText(wasm.weft_js_session_stats(this.#model.session)));
  }

  release(): Promise<void> {
    this.#idleWork.stop();
    this.#released ??= this.#queue.add(async () => this.#unload());
    return this.#released;
  }

  #unload(): void {
    forgotten.unregister(this);
    this.#mirrors.replace([]);
    for (const source of this.#generationHost.sources) source.freeNow();
    unloadModel(this.#model);
  }

  async #improve(how: 'weft_session_improve' | 'weft_session_tune', signal?: AbortSignal): Promise<unknown> {
    const { caller, session } = this.#model;
    if (caller.device.gpu.lost) throw caller.device.gpu.lost;
    const call = new Call(caller);
    return call.perform(() => caller.device.core.wasm[how](call.pointer, session), signal);
  }

  /** Takes the feeds now, and performs the call in its turn. */
  #enqueue<T>(feeds: Feeds, perform: (call: Call) => Promise<T>, rescue?: Rescue<T>): Promise<T> {
    const taken = new TakenFeeds(this.#model.caller.device, feeds, this.#hasWeights);
    const attempt = async () => {
      try {
        return await perform(taken.newCall(this.#model.caller));
      } catch (error) {
        if (!this.#model.caller.device.gpu.lost) throw error;
        await this.#recover();
        return await perform(taken.newCall(this.#model.caller));
      }
    };
    const result = this.#queue.add(async () => {
      try {
        return await attempt();
      } catch (error) {
        if (!rescue) throw error;
        return await rescue(error, taken);
      } finally {
        taken.free();
      }
    });
    // A call that found the queue empty has usually submitted its work by now.
    taken.keep();
    return result;
  }

  async #recover(): Promise<void> {
    if (!this.#model.caller.device.gpu.lost || !this.#reload) return;
    const reloaded = await this.#reload();
    this.#unload();
    this.#model = reloaded;
    forgotten.register(this, reloaded, this);
  }

  async #run(call: Call, { names = this.#outputNames, targets, signal }: RunRequest): Promise<Outputs> {
    const { core, gpu } = call.caller.device;
    const { wasm, heap } = core;
    for (const name of names) {
      if (names !== this.#outputNames) wasm.weft_call_fetch(call.pointer, heap.text(name));
      const target = targets?.[name];
      const kept = target ? target.location === 'gpu-buffer' : this.#keptOnGpu.has(name);
      if (kept) wasm.weft_call_keep_on_gpu(call.pointer, heap.text(name));
    }
    await call.perform(() => wasm.weft_session_run(call.pointer, this.#model.session, call.feeds), signal);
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

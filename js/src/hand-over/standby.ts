import type { Engine } from '../engine.js';
import type { TakenFeeds } from '../feeds.js';
import type { RunRequest } from '../fetches.js';
import type { GenerationRequest } from '../generation/request.js';
import type { TokenSource } from '../generation/token-source.js';
import type { WeftSession } from '../session.js';
import type { EngineName, Feeds, FileLike, KernelProfile, Outputs, SessionOptions, Stats } from '../types.js';
import { HeldFiles } from './held-files.js';
import { OrtSession } from './ort-session.js';
import { announce, isWorthHandingOver } from './policy.js';
import { StreamWatch } from './stream-watch.js';

/**
 * A session on Weft that can still be handed over: when a run fails, as it does if a shader that it needs does not
 * compile, or when its calls turn out to be too small for a GPU.
 */
export class Standby implements Engine {
  readonly inputs;
  readonly outputs;
  private current: Engine;
  /** What ONNX Runtime would load. Bytes are let go once a run has needed no new shader. */
  private source: HeldFiles | undefined;
  private pipelines: number;
  private watch: StreamWatch | undefined;
  private loading: Promise<OrtSession> | undefined;
  private hasRun = false;
  private isReleased = false;

  constructor(
    private readonly weft: WeftSession,
    model: FileLike,
    options: SessionOptions,
    watchesForStream: boolean,
  ) {
    this.inputs = weft.inputs;
    this.outputs = weft.outputs;
    this.current = weft;
    this.source = new HeldFiles(model, options);
    this.pipelines = weft.stats().pipelines;
    this.watch = watchesForStream ? new StreamWatch(weft) : undefined;
  }

  get name(): EngineName {
    return this.current.name;
  }

  async run(feeds: Feeds, request: RunRequest): Promise<Outputs> {
    if (this.current !== this.weft || !this.source) return this.current.run(feeds, request);
    const running = this.weft.run(feeds, request, (error, taken) => this.rescue(error, taken, request));
    // Until a run has ended, the session's figures tell nothing.
    if (this.hasRun) this.watch?.see(feeds)?.then((isTiny) => this.endWatch(isTiny));
    const outputs = await running;
    this.hasRun = true;
    if (this.source?.holdsBytes && !this.watch && !this.loading && !this.isReleased) this.letGoIfSteady();
    return outputs;
  }

  profile(feeds: Feeds): Promise<KernelProfile[]> {
    return this.current.profile(feeds);
  }

  /** The session then stays on Weft, which holds the generation's cache. */
  generate(request: GenerationRequest, earlier?: TokenSource): TokenSource {
    this.source = this.watch = undefined;
    return this.weft.generate(request, earlier);
  }

  async tune(signal?: AbortSignal): Promise<unknown> {
    return this.current.tune?.(signal);
  }

  endProfiling(): void {
    this.current.endProfiling?.();
  }

  stats(): Stats {
    return this.current.stats();
  }

  async release(): Promise<void> {
    this.isReleased = true;
    await this.weft.release();
    this.source = undefined;
    await this.loading?.then(
      (ort) => ort.release(),
      () => {},
    );
  }

  private letGoIfSteady(): void {
    const { pipelines } = this.weft.stats();
    if (pipelines === this.pipelines) this.source = undefined;
    this.pipelines = pipelines;
  }

  private load(): Promise<OrtSession> | undefined {
    if (this.loading) return this.loading;
    const files = this.source?.take();
    this.loading = files && OrtSession.create(...files, this.weft.versions);
    this.loading?.catch(() => {
      this.source = undefined;
    });
    return this.loading;
  }

  private switchTo(ort: OrtSession, reason: string): void {
    if (this.current === ort || !this.source) return;
    announce(reason, this.source.options);
    this.current = ort;
    this.source = this.watch = undefined;
    // Calls that wait in Weft's queue still come first.
    ort.startAfter(this.weft.release());
  }

  /** Weft goes on running the stream until ONNX Runtime is ready, and for good if that fails. */
  private async endWatch(isTiny: boolean): Promise<void> {
    this.watch = undefined;
    const ort = isTiny && !this.isReleased ? await this.load()?.catch(() => undefined) : undefined;
    if (ort && !this.isReleased) this.switchTo(ort, 'each of its calls is less work than a trip to the GPU');
  }

  /** The session stays on Weft unless ONNX Runtime succeeds, since the feeds may be at fault. */
  private async rescue(error: unknown, taken: TakenFeeds, request: RunRequest): Promise<Outputs> {
    if (!isWorthHandingOver(error, this.source?.options ?? {}) || (error.kind === 'bad-model' && this.hasRun)) {
      throw error;
    }
    try {
      const feeds = await taken.readBack();
      const ort = await this.load();
      if (!ort) throw error;
      const outputs = await ort.perform(feeds, request);
      this.switchTo(ort, error.message);
      return outputs;
    } catch {
      throw error;
    }
  }
}

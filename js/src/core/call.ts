import { CacheMirror } from '../cache-mirror.js';
import { layoutByNumber } from '../dtypes.js';
import { ERROR_KINDS, WeftError } from '../errors.js';
import type { Faults } from '../gpu/faults.js';
import type { OpenDevice } from '../gpu/open.js';
import { type GpuData, Tensor } from '../tensor.js';
import { type Core, type Job, NO_ERROR } from './core.js';
import type { Pointer } from './exports.js';
import { OutputMemory } from './output-memory.js';

/** What outlasts a session's calls. */
export interface Caller {
  readonly device: OpenDevice;
  readonly faults: Faults;
  wrapGpuTensor(tensor: Pointer): GpuData;
  onProgress?(loaded: number, total: number): void;
  onWarning?(text: string): void;
}

/** The JavaScript side of a WeftCall. */
export class Call implements Job {
  readonly pointer: Pointer;
  readonly faults: Faults;
  readonly outputMemory = new OutputMemory();
  /** By their place among the fetches. */
  readonly outputs: (Tensor | undefined)[] = [];
  /** Of the feeds, where the core knows each by its place from 1, and then of the outputs. */
  readonly mirrors: CacheMirror[] = [];
  private readonly core: Core;
  private failure: unknown;
  private resolve = (_: string): void => {};
  private reject = (_: unknown): void => {};

  constructor(
    readonly caller: Caller,
    /** A run's WeftFeeds, and the faults of taking them. */
    readonly feeds: Pointer = 0,
    private readonly feedFaults?: Faults,
  ) {
    this.core = caller.device.core;
    this.faults = caller.faults;
    if (this.core.crashed) throw this.core.crashed;
    this.pointer = this.core.wasm.weft_js_call_new();
  }

  /** `start` calls a function of the core that waits. Gives the result's JSON, and frees the call. */
  async perform(start: () => void, signal?: AbortSignal): Promise<string> {
    const abort = () => this.core.wasm.weft_call_abort(this.pointer);
    try {
      signal?.throwIfAborted();
      signal?.addEventListener('abort', abort);
      const result = await new Promise<string>((resolve, reject) => {
        this.resolve = resolve;
        this.reject = reject;
        this.core.enter(this, start);
      });
      // A run that leaves every output on the GPU has had no wait at which to report its errors.
      const { gpu } = this.caller.device;
      if (!gpu.isSound(this.faults)) await gpu.check(this.faults);
      if (this.feedFaults && !this.feedFaults.clear) await gpu.check(this.feedFaults);
      signal?.throwIfAborted();
      if (this.failure) throw this.failure;
      return result;
    } catch (error) {
      for (const output of this.outputs) output?.dispose();
      this.caller.device.gpu.uploader.rest();
      throw signal?.aborted ? signal.reason : error;
    } finally {
      signal?.removeEventListener('abort', abort);
      this.free();
    }
  }

  free(): void {
    if (!this.core.crashed) this.core.wasm.weft_call_free(this.pointer);
  }

  crash(error: WeftError): void {
    this.reject(error);
  }

  end(errorKind: number, text: string): void {
    if (errorKind === NO_ERROR) this.resolve(text);
    else this.reject(new WeftError(ERROR_KINDS[errorKind] ?? 'internal', text));
  }

  /** Keeps what an import throws out of the core's stack. It fails the call when that ends. */
  shield(action: () => void): void {
    try {
      action();
    } catch (error) {
      this.failure ??= error;
    }
  }

  receive(
    index: number,
    dtype: number,
    dims: number[],
    bytes: Uint8Array | undefined,
    gpuTensor: Pointer,
    past: number,
  ): void {
    const onGpu = gpuTensor === 0 ? undefined : this.caller.wrapGpuTensor(gpuTensor);
    const layout = layoutByNumber.get(dtype);
    if (!layout) {
      onGpu?.dispose?.();
      const problem = `output ${index} has ONNX type ${dtype}, which no JavaScript array holds`;
      throw new WeftError('unsupported', `${problem}; cast it in the model, or leave it out of the fetches`);
    }
    const data = bytes && this.outputMemory.copyOf(bytes);
    if (!data || !onGpu) {
      this.outputs[index] = Tensor.assemble(layout.type, dims, data && new layout.array(data), onGpu);
      return;
    }
    const mirror = new CacheMirror(onGpu, dims, data, this.mirrors[past - 1]);
    this.mirrors.push(mirror);
    this.outputs[index] = Tensor.assemble(layout.type, dims, undefined, undefined, mirror);
  }
}

export function callImports(core: Core) {
  const call = () => core.job as Call;
  return {
    progress: (loaded: number, total: number) => call().caller.onProgress?.(loaded, total),
    warning: (text: Pointer) => call().caller.onWarning?.(core.heap.readText(text)),
    output(
      index: number,
      dtype: number,
      shape: Pointer,
      rank: number,
      at: Pointer,
      size: number,
      gpuTensor: Pointer,
      past: number,
    ) {
      const isOnHost = at !== 0 || gpuTensor === 0;
      const bytes = isOnHost ? core.heap.bytes.subarray(at >>> 0, (at >>> 0) + (size >>> 0)) : undefined;
      call().shield(() => call().receive(index, dtype, core.heap.readShape(shape, rank), bytes, gpuTensor, past));
    },
    done: (errorKind: number, text: Pointer) => call().end(errorKind, core.heap.readText(text)),
  };
}

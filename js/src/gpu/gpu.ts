import { Handles } from '../core/handles.js';
import { type BufferRange, type Copy, DISPATCH_WORDS } from '../core/records.js';
import { messageOf, WeftError } from '../errors.js';
import { EncodedAhead } from './encoded-ahead.js';
import type { Faults } from './faults.js';
import { COPY_DST, COPY_SRC, MAP_READ, STORAGE, UNIFORM } from './flags.js';
import { type CompileOrder, type Pipeline, PipelineCompiler } from './pipelines.js';
import { Stager } from './stager.js';
import { Uploader } from './uploader.js';
import { promptly } from './waiting.js';

/** In the order of the core's BufferUsage. */
const USAGES = [STORAGE | COPY_SRC | COPY_DST, UNIFORM | COPY_DST, MAP_READ | COPY_DST];
const MAP_ALIGNMENT = 8;

/** The core's Device (src/runtime/device.h) on a GPUDevice. */
export class Gpu {
  readonly queue: GPUQueue;
  /** A rough mark of the latest submission, which tells a prompt from a token. */
  private latestWorkgroups = 0;
  readonly uploader: Uploader;
  readonly stager: Stager;
  lost: WeftError | undefined;
  private readonly buffers = new Handles<{ buffer: GPUBuffer; owned: boolean }>();
  private readonly pipelines = new Handles<Pipeline>();
  private readonly bindGroups = new Handles<GPUBindGroup>();
  private readonly ahead = new EncodedAhead();
  private readonly compiler: PipelineCompiler;
  private uncaptured: WeftError | undefined;

  /**
   * While Weft alone uses the device, every uncaptured error is Weft's, and runs need no error scope.
   * `sharedWithApp` says that this has ceased to hold.
   */
  constructor(
    readonly device: GPUDevice,
    public sharedWithApp: boolean,
    order?: CompileOrder,
  ) {
    this.queue = device.queue;
    this.uploader = new Uploader(device);
    this.stager = new Stager(device);
    this.compiler = new PipelineCompiler(device, order);
    device.addEventListener('uncapturederror', (event) => {
      if (this.sharedWithApp) return;
      event.preventDefault();
      this.uncaptured ??= refusal((event as GPUUncapturedErrorEvent).error);
    });
    device.lost.then(({ message }) => {
      this.lost = new WeftError('device', `the GPU device was lost (${message.trim()}); create the session again`);
    });
  }

  buffer(id: number): GPUBuffer {
    return this.buffers.get(id).buffer;
  }

  createBuffer(size: number, usage: number, faults: Faults): number {
    const describe = (error: GPUError) =>
      new WeftError(
        'device',
        `the GPU cannot allocate ${size} bytes (${messageOf(error)}); free GPU memory, or use smaller inputs or weights`,
      );
    const create = () => this.device.createBuffer({ size, usage: USAGES[usage] as number });
    const buffer = this.scoped('validation', faults, describe, () =>
      this.scoped('out-of-memory', faults, describe, create),
    );
    return this.buffers.add({ buffer, owned: true });
  }

  /** Gives a caller's buffer a handle. Destroying the handle spares the buffer. */
  adoptBuffer(buffer: GPUBuffer): number {
    return this.buffers.add({ buffer, owned: false });
  }

  /** Leaves a buffer to the app and the garbage collector, as if it had been adopted. */
  disownBuffer(id: number): void {
    this.buffers.get(id).owned = false;
  }

  destroyBuffer(id: number): void {
    const entry = this.buffers.remove(id);
    if (entry?.owned) entry.buffer.destroy();
  }

  /** Without `faults`, only `whenCompiled` waits for it or tells of its failure. */
  compile(code: string, accesses: Uint8Array, faults?: Faults): number {
    const pipeline = this.compiler.start(code, accesses);
    faults?.watch(pipeline.ready);
    return this.pipelines.add(pipeline);
  }

  isCompiling(pipeline: number): boolean {
    return this.pipelines.get(pipeline).isCompiling;
  }

  whenCompiled(pipeline: number): Promise<void> {
    return this.pipelines.get(pipeline).ready;
  }

  releasePipeline(id: number): void {
    this.pipelines.remove(id);
  }

  bind(pipeline: number, ranges: readonly BufferRange[], faults: Faults): number {
    const layout = this.pipelines.get(pipeline).bindings;
    const entries = ranges.map(({ buffer, offset, size }, binding) => ({
      binding,
      resource: { buffer: this.buffer(buffer), offset, size },
    }));
    return this.bindGroups.add(this.guarded(faults, () => this.device.createBindGroup({ layout, entries })));
  }

  releaseBindGroup(id: number): void {
    this.ahead.clear();
    this.bindGroups.remove(id);
  }

  /** Records a compute pass of the core's Dispatch structs. */
  encode(encoder: GPUCommandEncoder, dispatches: Uint32Array, descriptor?: GPUComputePassDescriptor): void {
    const pass = encoder.beginComputePass(descriptor);
    let current = 0;
    for (let at = 0; at < dispatches.length; at += DISPATCH_WORDS) {
      const pipeline = dispatches[at] as number;
      if (pipeline !== current) pass.setPipeline(this.pipelines.get(pipeline).compiled as GPUComputePipeline);
      current = pipeline;
      pass.setBindGroup(0, this.bindGroups.get(dispatches[at + 1] as number));
      pass.dispatchWorkgroups(dispatches[at + 2] as number, dispatches[at + 3] as number);
    }
    pass.end();
  }

  encodeAhead(dispatches: Uint32Array, faults: Faults): void {
    this.guarded(faults, () => {
      const encoder = this.device.createCommandEncoder();
      this.encode(encoder, dispatches);
      this.ahead.add(dispatches, encoder.finish());
    });
  }

  submit(dispatches: Uint32Array, copies: readonly Copy[], faults: Faults): void {
    if (dispatches.length > 0) this.latestWorkgroups = dispatches.length * (dispatches[2] as number);
    this.stager.writtenBytes = 0;
    this.guarded(faults, () => {
      const ready = this.ahead.take(dispatches);
      if (ready && copies.length === 0) return this.queue.submit([ready]);
      const encoder = this.device.createCommandEncoder();
      if (!ready && dispatches.length > 0) this.encode(encoder, dispatches);
      for (const { from, to, toOffset } of copies) {
        encoder.copyBufferToBuffer(this.buffer(from.buffer), from.offset, this.buffer(to), toOffset, from.size);
      }
      return this.queue.submit(ready ? [ready, encoder.finish()] : [encoder.finish()]);
    });
  }

  /** The ranges lie in one buffer, in ascending order. */
  async read(ranges: readonly BufferRange[], deliver: (index: number, bytes: Uint8Array) => void): Promise<void> {
    const first = ranges[0] as BufferRange;
    const last = ranges[ranges.length - 1] as BufferRange;
    const buffer = this.buffer(first.buffer);
    const start = first.offset - (first.offset % MAP_ALIGNMENT);
    const length = last.offset + last.size - start;
    await promptly(this.device, buffer.mapAsync(MAP_READ, start, length), start + length + this.latestWorkgroups);
    try {
      const mapped = buffer.getMappedRange(start, length);
      for (const [index, { offset, size }] of ranges.entries()) {
        deliver(index, new Uint8Array(mapped, offset - start, size));
      }
    } finally {
      buffer.unmap();
    }
  }

  finish(): Promise<unknown> {
    return promptly(this.device, this.queue.onSubmittedWorkDone());
  }

  /** Whether `check` would return at once and report nothing. */
  isSound(faults: Faults): boolean {
    return faults.clear && !this.uncaptured && !this.lost;
  }

  /** Waits for what `faults` watches, and throws the first error. `consequence` is an error seen downstream of it. */
  async check(faults: Faults, consequence?: unknown): Promise<void> {
    if (consequence !== undefined) faults.record(this.uncaptured ?? consequence);
    const error = (await faults.take()) ?? this.uncaptured ?? this.lost;
    if (!error) return;
    // One failure breeds others, which must not surface in a later call.
    await this.finish().catch(() => {});
    this.uncaptured = undefined;
    throw this.lost ?? error;
  }

  private guarded<T>(faults: Faults, action: () => T): T {
    return this.sharedWithApp ? this.scoped('validation', faults, refusal, action) : action();
  }

  private scoped<T>(filter: GPUErrorFilter, faults: Faults, describe: (error: GPUError) => Error, action: () => T): T {
    this.device.pushErrorScope(filter);
    try {
      return action();
    } finally {
      faults.watch(this.device.popErrorScope().then((error) => error && Promise.reject(describe(error))));
    }
  }
}

function refusal(error: GPUError): WeftError {
  return new WeftError('device', `WebGPU refused a call: ${messageOf(error)}`);
}

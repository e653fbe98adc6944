import type { CacheMirror } from './cache-mirror.js';
import { type Block, LEAST_FED_BLOCK_BYTES } from './core/block-store.js';
import { Call, type Caller } from './core/call.js';
import type { Job } from './core/core.js';
import type { Pointer } from './core/exports.js';
import { latestDevice } from './devices.js';
import { byteSize, checkData, elementCount, type Layout, layoutOf, type NumericData, rawArray } from './dtypes.js';
import { badInput, quote, WeftError } from './errors.js';
import { Faults } from './gpu/faults.js';
import { COPY_SRC, STORAGE } from './gpu/flags.js';
import type { OpenDevice } from './gpu/open.js';
import { GpuTensor } from './gpu-tensor.js';
import type { Tensor } from './tensor.js';
import type { Feeds, TensorLike } from './types.js';

/** From this size on, it pays to upload a feed from the caller's array, and to copy it while the GPU works. */
const LEAST_LENT_BYTES = 512 << 10;

const pools = new WeakMap<OpenDevice, Pointer>();

/** Where a device keeps the buffers for copies of feeds, so that steady runs create none. */
function poolOf(device: OpenDevice): Pointer {
  const known = pools.get(device);
  if (known) return known;
  const { core, gpu, handle } = device;
  const pool = core.wasm.weft_js_pool_new(handle);
  pools.set(device, pool);
  gpu.device.lost.then(() => core.crashed || core.wasm.weft_js_pool_free(pool));
  return pool;
}

/**
 * A call's feeds as they were when it was made, so that after `keep` the caller may change or dispose of them. Those on
 * the CPU last until `free`, and can be given to another attempt on a new device.
 */
export class TakenFeeds implements Job {
  /** Of copying the feeds. They must not reach an earlier call that is still running. */
  readonly faults = new Faults();
  private readonly pointer: Pointer;
  /** Caches on the CPU, whose twins on `device` stand in for them. */
  private readonly mirrored: { name: string; layout: Layout; dims: number[]; mirror: CacheMirror }[] = [];
  /** How to get each feed back, but for the app's own GPU buffers. */
  private readonly readers = new Map<string, () => Promise<TensorLike>>();
  /** For each device that holds feeds, the name of one. */
  private readonly holders = new Map<OpenDevice, string>();
  private readonly lent: Block[] = [];

  /** `device` is the session's, even if it is lost. Without `runsOnGpu`, the core may want to read the feeds itself. */
  constructor(
    private readonly device: OpenDevice,
    feeds: Feeds,
    private readonly runsOnGpu: boolean,
  ) {
    if (device.core.crashed) throw device.core.crashed;
    this.pointer = device.core.wasm.weft_feeds_new();
    for (const name of Object.keys(feeds)) {
      try {
        const tensor = feeds[name];
        if (tensor !== undefined) this.take(name, tensor);
      } catch (error) {
        this.free();
        throw error instanceof WeftError ? new WeftError(error.kind, `input ${quote(name)}: ${error.message}`) : error;
      }
    }
  }

  keep(): void {
    for (const block of this.lent.splice(0)) this.device.core.blocks.keep(block);
  }

  /** A call that has these feeds. */
  newCall(caller: Caller): Call {
    const { core } = this.device;
    const failure = core.crashed ?? caller.device.gpu.lost;
    if (failure) throw failure;
    for (const [holder, name] of this.holders) {
      if (holder === caller.device) continue;
      const { kind, message } =
        holder.gpu.lost ?? badInput("it is on another session's GPU device; await getData() first");
      throw new WeftError(kind, `input ${quote(name)}: ${message}`);
    }
    if (caller.device !== this.device) {
      for (const { name, layout, dims, mirror } of this.mirrored.splice(0)) {
        this.takeBytes(name, layout, dims, new Uint8Array(mirror.assemble()));
      }
    }
    const call = new Call(caller, this.pointer, this.faults);
    for (const { mirror } of this.mirrored) call.mirrors.push(mirror);
    return call;
  }

  /** The feeds on the CPU, for another engine. */
  async readBack(): Promise<Feeds> {
    const entries = Array.from(this.readers, async ([name, read]) => [name, await read()]);
    return Object.fromEntries(await Promise.all(entries));
  }

  free(): void {
    this.lent.length = 0;
    const { core } = this.device;
    if (!core.crashed) core.wasm.weft_feeds_free(this.pointer);
  }

  crash(error: WeftError): never {
    throw error;
  }

  private take(name: string, tensor: TensorLike): void {
    if (typeof tensor?.type !== 'string') throw badInput('it is not a tensor; pass new Tensor(type, data, dims)');
    const { type, dims, location } = tensor;
    const layout = layoutOf(type);
    const size = byteSize(layout, elementCount(dims));
    const { mirror, cpuData, onGpu } = tensor as Partial<Tensor>;
    const twin = mirror?.twin;
    const hasTwin = mirror && twin instanceof GpuTensor && twin.device === this.device;

    const described = { type, dims: [...dims], location: 'cpu' };
    const readBy = (read: () => ArrayBuffer | Promise<ArrayBuffer>) =>
      this.readers.set(name, async () => ({ ...described, data: new (rawArray(layout))(await read()) }));

    if (hasTwin && (!cpuData || mirror.equals((cpuData as NumericData).buffer))) {
      this.takeTensor(name, twin, dims, this.mirrored.push({ name, layout, dims: described.dims, mirror }));
      readBy(() => mirror.assemble());
    } else if (location !== 'gpu-buffer') {
      const { data } = tensor;
      checkData(layout, data, dims);
      readBy(this.takeBytes(name, layout, dims, new Uint8Array(data.buffer, data.byteOffset, size)));
    } else if (onGpu instanceof GpuTensor) {
      this.noteHolder(onGpu.device, name);
      this.takeTensor(name, onGpu, dims, 0);
      readBy(async () => {
        if ((tensor as Tensor).onGpu !== onGpu || onGpu.isLent) throw badInput('it may have changed since the call');
        return ((await onGpu.download()) as NumericData).buffer as ArrayBuffer;
      });
    } else {
      this.takeBuffer(name, layout, dims, tensor.gpuBuffer as GPUBuffer, Math.ceil(size / 4) * 4);
    }
  }

  /** Gives a way to get the bytes back. */
  private takeBytes(name: string, layout: Layout, dims: readonly number[], bytes: Uint8Array): () => ArrayBuffer {
    const { wasm, heap, blocks } = this.device.core;
    const size = bytes.length;
    // Integers may be indices, whose range the core checks.
    if (size >= (this.runsOnGpu && layout.type.startsWith('float') ? LEAST_LENT_BYTES : LEAST_FED_BLOCK_BYTES)) {
      const block: Block = { bytes: bytes as Uint8Array<ArrayBuffer>, kind: 'lent' };
      // Dawn crashes when it is asked to write from shared memory.
      if (bytes.buffer instanceof ArrayBuffer) this.lent.push(block);
      else blocks.keep(block);
      wasm.weft_js_feeds_add_block(
        this.pointer,
        heap.text(name),
        layout.number,
        heap.shape(dims, 1),
        dims.length,
        blocks.add(block),
      );
      return () => new Uint8Array(block.bytes).buffer;
    }
    const at = wasm.weft_js_feeds_add_host(
      this.pointer,
      heap.text(name),
      layout.number,
      heap.shape(dims, 1),
      dims.length,
    );
    if (at !== 0) heap.bytes.set(bytes, at >>> 0);
    return () => heap.bytes.slice(at >>> 0, (at >>> 0) + size).buffer as ArrayBuffer;
  }

  private takeTensor(name: string, tensor: GpuTensor, dims: readonly number[], mirror: number): void {
    const { core } = this.device;
    const [text, shape] = [core.heap.text(name), core.heap.shape(dims, 1)];
    const pool = tensor.isLent ? poolOf(tensor.device) : 0;
    core.enter(this, () =>
      core.wasm.weft_js_feeds_add_tensor(this.pointer, text, tensor.pointer, shape, dims.length, mirror, pool),
    );
  }

  private takeBuffer(name: string, layout: Layout, dims: readonly number[], buffer: GPUBuffer, size: number): void {
    if (!(buffer?.size >= size) || (~buffer.usage & (STORAGE | COPY_SRC)) !== 0) {
      throw badInput(
        `its GPUBuffer does not fit; create one of at least ${size} bytes, with STORAGE and COPY_SRC usage`,
      );
    }
    // After a loss, the app may have the new device before this session does.
    const device = this.device.gpu.lost ? (latestDevice() ?? this.device) : this.device;
    this.noteHolder(device, name);
    const { core, gpu, handle } = device;
    const [text, shape, pool] = [core.heap.text(name), core.heap.shape(dims, 1), poolOf(device)];
    const id = gpu.adoptBuffer(buffer);
    core.enter(this, () =>
      core.wasm.weft_js_feeds_add_buffer(this.pointer, text, layout.number, shape, dims.length, handle, id, size, pool),
    );
  }

  private noteHolder(device: OpenDevice, name: string): void {
    const failure = device.gpu.lost ?? device.core.crashed;
    if (failure) throw failure;
    if (!this.holders.has(device)) this.holders.set(device, name);
  }
}

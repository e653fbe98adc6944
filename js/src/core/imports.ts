// The imports behind JsDevice and JsFiles. hosts/wasm/abi.h declares them.
import { copyTo } from '../files/pieces.js';
import type { Gpu } from '../gpu/gpu.js';
import { timeDispatches } from '../gpu/timing.js';
import { platform } from '../platform/platform.js';
import { type Core, NO_ERROR } from './core.js';
import type { Pointer } from './exports.js';
import { readCopies, readRanges, viewDispatches } from './records.js';

/** Resumes the task that awaits `signal` after `work`, with any error that the GPU has met. */
export function waitFor(core: Core, gpu: Gpu, signal: Pointer, work: (gpu: Gpu) => Promise<unknown>): void {
  const { faults } = core.job;
  const checked = async () => {
    try {
      await work(gpu);
    } catch (error) {
      return gpu.check(faults, error);
    }
    if (!gpu.isSound(faults)) await gpu.check(faults);
  };
  core.resumeAfter(signal, checked());
}

export function deviceImports(core: Core) {
  /** For the calls that return at once, whose errors are kept for the next wait. */
  const immediate =
    <Args extends number[]>(action: (gpu: Gpu, ...args: Args) => unknown) =>
    (device: number, ...args: Args) => {
      try {
        return action(core.gpus.get(device), ...args);
      } catch (error) {
        core.job.faults.record(error);
        return 0;
      }
    };

  const wait = (device: number, signal: Pointer, work: (gpu: Gpu) => Promise<unknown>) =>
    waitFor(core, core.gpus.get(device), signal, work);

  return {
    close_device: (device: number) => void core.gpus.remove(device),
    create_buffer: immediate((gpu, size: number, usage: number) => gpu.createBuffer(size, usage, core.job.faults)),
    destroy_buffer: immediate((gpu, buffer: number) => gpu.destroyBuffer(buffer)),
    write_buffer: immediate((gpu, buffer: number, offset: number, bytes: Pointer, size: number) =>
      gpu.stager.write(gpu.buffer(buffer), offset, core.heap.bytes.subarray(bytes >>> 0, (bytes >>> 0) + (size >>> 0))),
    ),
    compile: immediate((gpu, wgsl: Pointer, layout: Pointer, count: number, isAside: number) => {
      const accesses = core.heap.bytes.subarray(layout >>> 0, (layout >>> 0) + count);
      return gpu.compile(core.heap.readText(wgsl), accesses, isAside ? undefined : core.job.faults);
    }),
    is_compiling: immediate((gpu, pipeline: number) => gpu.isCompiling(pipeline)),
    release_pipeline: immediate((gpu, pipeline: number) => gpu.releasePipeline(pipeline)),
    bind: immediate((gpu, pipeline: number, ranges: Pointer, count: number) =>
      gpu.bind(pipeline, readRanges(core.heap.words, ranges, count), core.job.faults),
    ),
    release_bind_group: immediate((gpu, bindGroup: number) => gpu.releaseBindGroup(bindGroup)),
    submit: immediate((gpu, dispatches: Pointer, count: number, copies: Pointer, copyCount: number) => {
      const { words } = core.heap;
      gpu.submit(viewDispatches(words, dispatches, count), readCopies(words, copies, copyCount), core.job.faults);
    }),
    expect_submission: immediate((gpu, dispatches: Pointer, count: number) =>
      gpu.encodeAhead(viewDispatches(core.heap.words, dispatches, count), core.job.faults),
    ),

    // This waits for no pipeline, so that they compile while the weights load.
    upload(
      device: number,
      buffer: number,
      offset: number,
      files: number,
      file: number,
      start: number,
      length: number,
      signal: Pointer,
    ) {
      const { faults } = core.job;
      const upload = async () => {
        const [gpu, source] = [core.gpus.get(device), core.files.get(files)];
        await gpu.uploader.upload(gpu.buffer(buffer), offset, length, (at, size) =>
          source.read({ file, offset: start + at, length: size, isUrgent: false }),
        );
        if (gpu.lost || faults.hasFailed) await gpu.check(faults);
      };
      core.resumeAfter(signal, upload());
    },
    settle(device: number, signal: Pointer) {
      const gpu = core.gpus.get(device);
      gpu.uploader.rest();
      if (gpu.isSound(core.job.faults)) core.wasm.weft_finish(signal, NO_ERROR, 0);
      else wait(device, signal, async () => {});
    },
    settle_pipeline(device: number, pipeline: number, signal: Pointer) {
      const compiled = async () => core.gpus.get(device).whenCompiled(pipeline);
      core.resumeAfter(signal, compiled());
    },
    read_buffer(device: number, ranges: Pointer, destinations: Pointer, count: number, signal: Pointer) {
      const { heap } = core;
      const deliver = (index: number, bytes: Uint8Array) =>
        heap.bytes.set(bytes, heap.words[(destinations >>> 2) + index]);
      const wanted = readRanges(heap.words, ranges, count);
      wait(device, signal, (gpu) => gpu.read(wanted, deliver));
      for (const { size } of wanted) core.job.outputMemory?.prepare(size);
    },
    finish: (device: number, signal: Pointer) => wait(device, signal, (gpu) => gpu.finish()),
    time(device: number, dispatches: Pointer, count: number, milliseconds: Pointer, signal: Pointer) {
      wait(device, signal, async (gpu) => {
        const times = await timeDispatches(gpu, viewDispatches(core.heap.words, dispatches, count));
        core.heap.writeDoubles(milliseconds, times);
      });
    },
  };
}

/** A timer would take 4 ms, and a second in a hidden tab. */
function nextTask(): Promise<unknown> {
  const { port1, port2 } = new MessageChannel();
  return new Promise((resolve) => {
    port1.onmessage = resolve;
    port2.postMessage(0);
  }).finally(() => port1.close());
}

export function fileImports(core: Core) {
  const readsAt = (ranges: Pointer, count: number) =>
    readRanges(core.heap.words, ranges, count).map(({ buffer, offset, size }) => ({
      file: buffer,
      offset,
      length: size,
    }));
  return {
    give_way(signal: Pointer) {
      core.resumeAfter(signal, nextTask());
    },
    // Records only save time, so a host that cannot keep them goes without.
    load_record(name: Pointer, text: Pointer, signal: Pointer) {
      const loading = platform.records.load(core.heap.readText(name)).catch(() => '');
      core.resumeAfter(
        signal,
        loading.then((found) => core.wasm.weft_js_set_text(text, core.heap.text(found))),
      );
    },
    save_record(name: Pointer, text: Pointer) {
      platform.records.save(core.heap.readText(name), core.heap.readText(text)).catch(() => {});
    },
    open_file(files: number, location: Pointer, result: Pointer, signal: Pointer) {
      const source = core.files.get(files);
      const opened = source.open(core.heap.readText(location));
      core.resumeAfter(
        signal,
        opened.then((file) => core.heap.writeDoubles(result, [file, source.size(file)])),
      );
    },
    read_file(files: number, file: number, offset: number, length: number, destination: Pointer, signal: Pointer) {
      const read = core.files.get(files).read({ file, offset, length, isUrgent: true });
      core.resumeAfter(
        signal,
        read.then((bytes) => copyTo(core.heap.bytes, destination >>> 0, bytes)),
      );
    },
    foresee_reads(files: number, ranges: Pointer, count: number, urgency: number) {
      const isUrgent = urgency !== 0;
      core.files.get(files).foresee(readsAt(ranges, count).map((read) => ({ ...read, isUrgent })));
    },
    keep_only: (files: number, ranges: Pointer, count: number) =>
      core.files.get(files).keepOnly(readsAt(ranges, count)),
    close_files: (files: number) => core.files.remove(files)?.close(),
  };
}

// The imports behind JsBlock, which hosts/wasm/js_block.cpp declares. Wasm memory never shrinks, so large inputs and
// outputs stay in arrays of their own, and the core says only what to copy where.
import type { Call } from './call.js';
import type { Core } from './core.js';
import type { Pointer } from './exports.js';
import { waitFor } from './imports.js';
import { touchPages } from './output-memory.js';
import { type BufferRange, readRanges } from './records.js';

export function blockImports(core: Core) {
  const call = () => core.job as Call;
  const rangeAt = (at: Pointer) => readRanges(core.heap.words, at, 1)[0] as BufferRange;
  return {
    create_block(size: number) {
      try {
        return core.blocks.add({ bytes: new Uint8Array(size), kind: 'free' });
      } catch {
        return 0;
      }
    },
    free_block: (block: number) => core.blocks.remove(block),
    write_block(block: number, offset: number, to: Pointer) {
      const { gpu } = call().caller.device;
      const range = rangeAt(to);
      const bytes = core.blocks.get(block).bytes.subarray(offset, offset + range.size);
      const whole = bytes.length - (bytes.length % 4);
      try {
        gpu.stager.write(gpu.buffer(range.buffer), range.offset, bytes.subarray(0, whole));
        if (whole === bytes.length) return;
        const lastWord = new Uint8Array(4);
        lastWord.set(bytes.subarray(whole));
        gpu.stager.write(gpu.buffer(range.buffer), range.offset + whole, lastWord);
      } catch (error) {
        core.job.faults.record(error);
      }
    },
    read_block(block: number, offset: number, from: Pointer, signal: Pointer) {
      const range = rangeAt(from);
      const part = core.blocks.get(block).bytes.subarray(offset, offset + range.size);
      waitFor(core, call().caller.device.gpu, signal, (gpu) =>
        gpu.read([range], (_, bytes) => part.set(bytes.subarray(0, part.length))),
      );
      touchPages(part);
    },
    output_block(index: number, dtype: number, shape: Pointer, rank: number, block: number) {
      const { bytes, kind } = core.blocks.get(block);
      if (kind === 'free') call().outputMemory.offer(bytes);
      call().shield(() => call().receive(index, dtype, core.heap.readShape(shape, rank), bytes, 0, 0));
    },
  };
}

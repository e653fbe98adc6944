// The boundary with hosts/wasm/calls.cpp, js_caller.cpp and js_ranges.cpp.
import type { Core, Job } from './core.js';
import type { Pointer } from './exports.js';
import { wide } from './heap.js';

/** The core's assessor::Caller. */
export interface AssessCaller {
  feed(name: string, dtype: number, dims: number[], bytes: Uint8Array): void;
  run(): Promise<number>;
  close(): void;
}

export interface AssessJob extends Job {
  caller?: AssessCaller | undefined;
  openCaller(session: Pointer, description: string): AssessCaller | undefined;
  assessed(errorKind: number, text: string, copy: Uint8Array): void;
}

const RANGE_WORDS = 4;

/** What a software device could take from this machine, or 0 if that is unknown. */
export function freeMemory(): number {
  const gibibytes = (globalThis.navigator as { deviceMemory?: number } | undefined)?.deviceMemory ?? 0;
  return globalThis.process?.availableMemory?.() ?? gibibytes * 2 ** 30;
}

export function assessImports(core: Core) {
  const job = () => core.job as AssessJob;
  const caller = () => job().caller as AssessCaller;
  return {
    read_ranges(
      reader: number,
      location: Pointer,
      first: Pointer,
      count: number,
      mostBytes: number,
      reply: Pointer,
      signal: Pointer,
    ) {
      const { wasm, heap } = core;
      const ranges = Array.from({ length: count }, (_, i) => {
        const at = (first >>> 2) + i * RANGE_WORDS;
        return { offset: wide(heap.words, at), length: wide(heap.words, at + 2) };
      });
      const read = async () => {
        const { fileSize, pieces, ignoresRanges } = await core.ranges
          .get(reader)
          .read(heap.readText(location), ranges, mostBytes);
        wasm.weft_js_reply_set(reply, fileSize, ignoresRanges);
        for (const piece of pieces) {
          const at = wasm.weft_js_reply_add(reply, piece.length);
          heap.bytes.set(piece, at >>> 0);
        }
      };
      core.resumeAfter(signal, read());
    },
    close_ranges: (reader: number) => core.ranges.remove(reader)?.close(),
    open_caller(session: Pointer, description: Pointer) {
      job().caller = job().openCaller(session, core.heap.readText(description));
      return job().caller !== undefined;
    },
    feed_caller(name: Pointer, dtype: number, shape: Pointer, rank: number, at: Pointer, size: number) {
      const { heap } = core;
      const bytes = heap.bytes.subarray(at >>> 0, (at >>> 0) + (size >>> 0));
      caller().feed(heap.readText(name), dtype, heap.readShape(shape, rank), bytes);
    },
    run_caller(milliseconds: Pointer, signal: Pointer) {
      // The run is a job of its own, so it starts once the core has left the stack.
      const time = Promise.resolve(caller()).then((opened) => opened.run());
      core.resumeAfter(
        signal,
        time.then((value) => core.heap.writeDoubles(milliseconds, [value])),
      );
    },
    close_caller: () => caller().close(),
    assessed(errorKind: number, text: Pointer, copy: Pointer, size: number) {
      const bytes = core.heap.bytes.slice(copy >>> 0, (copy >>> 0) + size);
      job().assessed(errorKind, core.heap.readText(text), bytes);
    },
  };
}

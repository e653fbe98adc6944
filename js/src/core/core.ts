import { asWeftError, ERROR_KINDS, messageOf, WeftError } from '../errors.js';
import type { ModelFiles } from '../files/model-files.js';
import type { RemoteRanges } from '../files/remote-ranges.js';
import { Faults } from '../gpu/faults.js';
import type { Gpu } from '../gpu/gpu.js';
import { Blocks } from './block-store.js';
import type { Exports, Pointer } from './exports.js';
import { Handles } from './handles.js';
import { Heap } from './heap.js';
import type { OutputMemory } from './output-memory.js';

export const NO_ERROR = -1;

/** One chain of the core's tasks. Several may be waiting, but one runs at a time. */
export interface Job {
  readonly faults: Faults;
  readonly outputMemory?: OutputMemory;
  /** The core stopped without a result, and will not resume this job. */
  crash(error: WeftError): void;
}

/** Stands in while the core only frees things. */
const IDLE: Job = { faults: new Faults(), crash() {} };

/** An instance of the wasm module, and the objects that it knows by number. */
export class Core {
  readonly gpus = new Handles<Gpu>();
  readonly files = new Handles<ModelFiles>();
  readonly ranges = new Handles<RemoteRanges>();
  readonly blocks = new Blocks();
  wasm!: Exports;
  heap!: Heap;
  /** The job on whose behalf the core is calling its imports. */
  job = IDLE;
  /** After a trap the core's memory cannot be trusted. */
  crashed: WeftError | undefined;

  attach(instance: WebAssembly.Instance): void {
    this.wasm = instance.exports as unknown as Exports;
    this.heap = new Heap(this.wasm);
  }

  /** Lets the core work for `job` until it waits or ends. */
  enter(job: Job, action: () => void): void {
    this.job = job;
    try {
      if (!this.crashed) action();
    } catch (error) {
      const message = `internal error: Weft's core crashed (${messageOf(error)}); please report this with the model`;
      this.crashed = new WeftError('internal', message);
    }
    this.job = IDLE;
    if (this.crashed) job.crash(this.crashed);
  }

  /** Resumes the task that awaits `signal` once `work` has ended. */
  resumeAfter(signal: Pointer, work: Promise<unknown>): void {
    const { job, wasm, heap } = this;
    work.then(
      () => this.enter(job, () => wasm.weft_finish(signal, NO_ERROR, 0)),
      (error) => {
        const { kind, message } = asWeftError(error, 'internal', 'internal error');
        this.enter(job, () => wasm.weft_finish(signal, ERROR_KINDS.indexOf(kind), heap.text(message)));
      },
    );
  }
}

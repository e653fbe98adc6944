import type { Engine } from '../engine.js';
import type { Feeds } from '../types.js';

/** So many calls in a row with the same shapes make a stream. */
const STREAM_CALLS = 3;
/** In operations plus bytes moved. ONNX Runtime's wasm build does this much in the 2 ms of a browser's read-back. */
const MAX_TINY_WORK = 2e7;

/** Finds out whether a session is fed a stream of calls that a CPU would finish before a GPU could answer. */
export class StreamWatch {
  private shapes: string | undefined;
  private calls = 0;
  private hasVerdict = false;

  constructor(private readonly engine: Engine) {}

  /** Sees each call. For one of them, it gives the verdict. */
  see(feeds: Feeds): Promise<boolean> | undefined {
    if (this.hasVerdict) return undefined;
    const shapes = Object.values(feeds)
      .map((tensor) => tensor?.dims)
      .join(';');
    this.calls = shapes === this.shapes ? this.calls + 1 : 1;
    this.shapes = shapes;
    const isLarge = this.engine.stats().weightBytes > MAX_TINY_WORK;
    this.hasVerdict = isLarge || this.calls === STREAM_CALLS;
    if (!this.hasVerdict) return undefined;
    return isLarge ? Promise.resolve(false) : this.isTiny(feeds).catch(() => false);
  }

  private async isTiny(feeds: Feeds): Promise<boolean> {
    // A call that dispatches nothing makes no trip.
    if (this.engine.stats().dispatches === 0) return false;
    const kernels = await this.engine.profile(feeds);
    return kernels.reduce((work, { flops, bytes }) => work + flops + bytes, 0) <= MAX_TINY_WORK;
  }
}

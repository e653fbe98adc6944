import { elementCount } from './dtypes.js';
import type { GpuData } from './tensor.js';

/** What one run added to each of a cache's matrices. */
interface Entries {
  readonly earlier: Entries | undefined;
  readonly words: Uint32Array;
}

/**
 * A KV cache that was returned to the CPU. Its twin stays on the GPU for the next run, which then uploads nothing and
 * downloads only the new entries. They are put together when the app asks for the data.
 */
export class CacheMirror {
  private readonly entries: Entries;
  private readonly matrices: number;
  private readonly wordCount: number;

  constructor(
    public twin: GpuData | undefined,
    dims: readonly number[],
    added: ArrayBuffer,
    past: CacheMirror | undefined,
  ) {
    this.entries = { earlier: past?.entries, words: new Uint32Array(added) };
    this.matrices = elementCount(dims.slice(0, -2));
    this.wordCount = (past?.wordCount ?? 0) + this.entries.words.length;
  }

  assemble(): ArrayBuffer {
    const whole = new Uint32Array(this.wordCount);
    for (const [start, words] of this.runs()) whole.set(words, start);
    return whole.buffer;
  }

  /** Whether the app has left assembled data as it was. */
  equals(data: ArrayBufferLike): boolean {
    if (data.byteLength !== this.wordCount * 4) return false;
    const whole = new Uint32Array(data);
    for (const [start, words] of this.runs()) {
      for (let i = 0; i < words.length; i++) if (whole[start + i] !== words[i]) return false;
    }
    return true;
  }

  dropTwin(): void {
    this.twin?.dispose?.();
    this.twin = undefined;
  }

  /** The parts of the tensor, each with its place in it. */
  private *runs(): Generator<[number, Uint32Array]> {
    const stride = this.wordCount / this.matrices;
    let start = stride;
    for (let entries: Entries | undefined = this.entries; entries; entries = entries.earlier) {
      const length = entries.words.length / this.matrices;
      start -= length;
      for (let matrix = 0; matrix < this.matrices; matrix++) {
        yield [matrix * stride + start, entries.words.subarray(matrix * length, (matrix + 1) * length)];
      }
    }
  }
}

/** Nobody disposes of tensors on the CPU, so a session keeps only the twins that its latest run took or gave. */
export class RecentMirrors {
  private held = new Set<CacheMirror>();

  replace(latest: readonly CacheMirror[]): void {
    if (latest.length === 0 && this.held.size === 0) return;
    const kept = new Set(latest);
    for (const mirror of this.held) if (!kept.has(mirror)) mirror.dropTwin();
    this.held = kept;
  }
}

import type { Pieces } from './pieces.js';

/** Large ranges are read in pieces of this size. */
export const PIECE_BYTES = 4 << 20;
/** As many as a browser has connections to one server. */
const MOST_STARTED = 6;

export interface Read {
  readonly file: number;
  readonly offset: number;
  readonly length: number;
  /** Whether planning waits for it. */
  readonly isUrgent?: boolean;
}

/** Starts the next few of the reads that the core has foreseen, so that their delays overlap. */
export class ReadAhead {
  /** Last first. */
  private waiting: Read[] = [];
  private readonly started: (Read & { bytes: Promise<Pieces> })[] = [];

  constructor(private readonly read: (read: Read) => Promise<Pieces>) {}

  foresee(reads: readonly Read[]): void {
    this.started.length = 0;
    this.waiting = [];
    for (const read of reads) {
      for (let at = 0; at < read.length; at += PIECE_BYTES) {
        this.waiting.push({ ...read, offset: read.offset + at, length: Math.min(read.length - at, PIECE_BYTES) });
      }
    }
    this.waiting.reverse();
    this.startMore();
  }

  /** Undefined for any read but the next one foreseen. */
  take({ file, offset, length }: Read): Promise<Pieces> | undefined {
    const [next] = this.started;
    if (next?.file !== file || next.offset !== offset || next.length !== length) return undefined;
    this.started.shift();
    this.startMore();
    return next.bytes;
  }

  private startMore(): void {
    while (this.started.length < MOST_STARTED) {
      const read = this.waiting.pop();
      if (!read) return;
      const bytes = this.read(read);
      // A failure reaches whoever takes it.
      bytes.catch(() => {});
      this.started.push({ ...read, bytes });
    }
  }
}

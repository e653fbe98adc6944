import type { Pieces } from './pieces.js';

export interface Range {
  readonly offset: number;
  readonly length: number;
}

/** One file's bytes. */
export interface Source {
  readonly size: number;
  /** Whether reads wait long enough to be worth overlapping. Otherwise they come one at a time. */
  readonly isDistant?: boolean;
  /** Unless the source is distant, the result is valid only until the next read. */
  read(offset: number, length: number, isUrgent?: boolean): Pieces | Promise<Pieces>;
  /** From now on only these are read, each once, and `done` follows each read. */
  keepOnly?(ranges: readonly Range[], willConfirm: boolean): void;
  done?(range: Range): void;
  /** Fails if the reads so far were not all of one version of the file. Names that version, to know it again. */
  verify?(): Promise<string>;
  /** Fails if a server has another version by now. */
  confirm?(): Promise<void>;
  close?(): void;
}

export function bytesSource(bytes: Uint8Array): Source {
  // Dawn crashes when it is asked to write from shared memory.
  const shared = Object.prototype.toString.call(bytes.buffer) === '[object SharedArrayBuffer]';
  return {
    size: bytes.length,
    read(offset, length) {
      const view = bytes.subarray(offset, offset + length);
      return [shared ? new Uint8Array(view) : view];
    },
  };
}

export async function blobBytes(blob: Blob): Promise<Uint8Array<ArrayBuffer>> {
  return new Uint8Array(await blob.arrayBuffer());
}

export function blobSource(blob: Blob): Source {
  return {
    size: blob.size,
    isDistant: true,
    read: async (offset, length) => [await blobBytes(blob.slice(offset, offset + length))],
  };
}

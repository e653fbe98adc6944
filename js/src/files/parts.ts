import { blobBytes } from './source.js';

const PART_BYTES = 4 << 20;
/** A reader that keeps up with the download finds its bytes in memory, without a trip to the Blob. */
const RECENT_PARTS = 4;

type Part = Blob | Uint8Array;

/**
 * Browsers keep Blobs outside the heap, and page them to disk. In a private window they do not page them, and a Blob
 * beyond their quota cannot be read.
 */
function stow(bytes: Uint8Array<ArrayBuffer>): Promise<Part> {
  const blob = new Blob([bytes]);
  return blobBytes(blob.slice(0, 1)).then(
    () => blob,
    () => bytes,
  );
}

async function readPart(part: Part, start: number, end: number): Promise<Uint8Array> {
  if (part instanceof Uint8Array) return part.subarray(start, end);
  // A slice counts against the quota too.
  return blobBytes(part.slice(start, end)).catch(async () => (await blobBytes(part)).subarray(start, end));
}

const sha256 = async (bytes: Uint8Array<ArrayBuffer>) => new Uint8Array(await crypto.subtle.digest('SHA-256', bytes));

/** The start of a file, as far as it has come. */
export class Parts {
  size = 0;
  private readonly sealed: Promise<Part>[] = [];
  private readonly digests: Promise<Uint8Array>[] = [];
  private readonly recent = new Map<number, Uint8Array>();
  /** Holds the bytes after the sealed parts. */
  private tail = new Uint8Array(0);

  constructor(private readonly isDigested: boolean) {}

  add(chunk: Uint8Array): void {
    for (let rest = chunk; rest.length > 0; ) {
      const held = this.size % PART_BYTES;
      const piece = rest.subarray(0, PART_BYTES - held);
      if (held + piece.length > this.tail.length) {
        const grown = new Uint8Array(this.size > held ? PART_BYTES : Math.min(2 * (held + piece.length), PART_BYTES));
        grown.set(this.tail);
        this.tail = grown;
      }
      this.tail.set(piece, held);
      this.size += piece.length;
      rest = rest.subarray(piece.length);
      if (this.size % PART_BYTES === 0) this.seal();
    }
  }

  /** Called once more at the file's end. */
  seal(): void {
    const bytes = this.tail.subarray(0, this.size - this.sealed.length * PART_BYTES);
    this.tail = new Uint8Array(0);
    this.recent.set(this.sealed.length, bytes).delete(this.sealed.length - RECENT_PARTS);
    this.sealed.push(stow(bytes));
    if (this.isDigested) this.digests.push(sha256(bytes));
  }

  async read(offset: number, length: number): Promise<Uint8Array> {
    const pieces: Uint8Array[] = [];
    for (let at = offset; at < offset + length; ) {
      const start = at % PART_BYTES;
      const end = Math.min(start + offset + length - at, PART_BYTES);
      const index = (at - start) / PART_BYTES;
      pieces.push(await readPart(this.recent.get(index) ?? (await (this.sealed[index] ?? this.tail)), start, end));
      at += end - start;
    }
    if (pieces.length === 1) return pieces[0] as Uint8Array;
    const whole = new Uint8Array(length);
    let filled = 0;
    for (const piece of pieces) {
      whole.set(piece, filled);
      filled += piece.length;
    }
    return whole;
  }

  /** Whether these very bytes are at the offset. */
  async holds(offset: number, bytes: Uint8Array): Promise<boolean> {
    if (offset + bytes.length > this.size) return false;
    const held = await this.read(offset, bytes.length);
    for (let i = 0; i < bytes.length; i++) if (held[i] !== bytes[i]) return false;
    return true;
  }

  /** Names the content of a file that has ended. */
  async digest(): Promise<string> {
    const digests = (await Promise.all(this.digests)).flatMap((digest) => [...digest]);
    return (await sha256(Uint8Array.from(digests))).join();
  }

  clear(): void {
    this.sealed.length = 0;
    this.recent.clear();
    this.tail = new Uint8Array(0);
  }
}

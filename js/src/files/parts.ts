import { blobBytes } from './source.js';

const PART_BYTES = 4 << 20;
/** A reader that keeps up with the download finds its bytes in memory, without a trip to the Blob. */
const RECENT_PARTS = 4;

type Bytes = Uint8Array<ArrayBuffer>;
/** In memory, a part stays in the chunks that it came in, since copying them takes longer than a fast download. */
type Part = Blob | Bytes[];

function joined(pieces: Bytes[]): Bytes {
  if (pieces.length === 1) return pieces[0] as Bytes;
  const whole = new Uint8Array(pieces.reduce((sum, { length }) => sum + length, 0));
  let filled = 0;
  for (const piece of pieces) {
    whole.set(piece, filled);
    filled += piece.length;
  }
  return whole;
}

/**
 * Browsers keep Blobs outside the heap, and page them to disk. In a private window they do not page them, and a Blob
 * beyond their quota cannot be read.
 */
function stow(chunks: Bytes[]): Promise<Part> {
  const blob = new Blob(chunks);
  return blobBytes(blob.slice(0, 1)).then(
    () => blob,
    () => chunks,
  );
}

async function readPart(part: Part, start: number, end: number): Promise<Bytes[]> {
  if (!Array.isArray(part)) {
    // A slice counts against the quota too.
    return [await blobBytes(part.slice(start, end)).catch(async () => (await blobBytes(part)).subarray(start, end))];
  }
  const pieces: Bytes[] = [];
  let at = 0;
  for (const chunk of part) {
    if (at < end && at + chunk.length > start) pieces.push(chunk.subarray(Math.max(start - at, 0), end - at));
    at += chunk.length;
  }
  return pieces;
}

const sha256 = async (bytes: Bytes) => new Uint8Array(await crypto.subtle.digest('SHA-256', bytes));

/** The start of a file, as far as it has come. */
export class Parts {
  size = 0;
  private readonly sealed: Promise<Part>[] = [];
  private readonly digests: Promise<Uint8Array>[] = [];
  private readonly recent = new Map<number, Bytes[]>();
  /** What has come after the sealed parts. */
  private tail: Bytes[] = [];

  constructor(private readonly isDigested: () => boolean) {}

  /** Keeps the chunk itself. */
  add(chunk: Bytes): void {
    for (let rest = chunk; rest.length > 0; ) {
      const piece = rest.subarray(0, PART_BYTES - (this.size % PART_BYTES));
      this.tail.push(piece);
      this.size += piece.length;
      rest = rest.subarray(piece.length);
      if (this.size % PART_BYTES === 0) this.seal();
    }
  }

  /** Called once more at the file's end. */
  seal(): void {
    const chunks = this.tail;
    this.tail = [];
    this.recent.set(this.sealed.length, chunks).delete(this.sealed.length - RECENT_PARTS);
    this.sealed.push(stow(chunks));
    if (this.isDigested()) this.digests.push(sha256(joined(chunks)));
  }

  async read(offset: number, length: number): Promise<Uint8Array> {
    const pieces: Bytes[][] = [];
    for (let at = offset; at < offset + length; ) {
      const start = at % PART_BYTES;
      const end = Math.min(start + offset + length - at, PART_BYTES);
      const index = (at - start) / PART_BYTES;
      pieces.push(await readPart(this.recent.get(index) ?? (await (this.sealed[index] ?? this.tail)), start, end));
      at += end - start;
    }
    return joined(pieces.flat());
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
    this.tail = [];
  }
}

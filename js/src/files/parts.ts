import { between, joined, lengthOf, type Pieces } from './pieces.js';
import { blobBytes, type Range } from './source.js';

const PART_BYTES = 4 << 20;
/** A reader that keeps up with the download finds its bytes in memory, without a trip to the Blob. */
const RECENT_PARTS = 4;

type Bytes = Uint8Array<ArrayBuffer>;
type Part = Blob | Bytes[];

function areEqual(a: Uint8Array, b: Uint8Array): boolean {
  for (let i = 0; i < a.length; i++) if (a[i] !== b[i]) return false;
  return true;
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
  if (Array.isArray(part)) return between(part, start, end);
  // A slice counts against the quota too.
  return [await blobBytes(part.slice(start, end)).catch(async () => (await blobBytes(part)).subarray(start, end))];
}

const sha256 = async (bytes: Bytes) => new Uint8Array(await crypto.subtle.digest('SHA-256', bytes));

/** The parts that a range touches, and its start and end in each. */
function* cut({ offset, length }: Range): Generator<[number, number, number]> {
  for (let at = offset; at < offset + length; ) {
    const start = at % PART_BYTES;
    const end = Math.min(start + offset + length - at, PART_BYTES);
    yield [(at - start) / PART_BYTES, start, end];
    at += end - start;
  }
}

/** The memory that a model's downloads may still take. */
export interface Room {
  bytes: number;
}

/** The start of a file, as far as it has come. */
export class Parts {
  size = 0;
  /** Undefined for those that were dropped. */
  private readonly sealed: (Bytes[] | Promise<Part> | undefined)[] = [];
  private readonly digests: Promise<Uint8Array>[] = [];
  private readonly recent = new Map<number, Bytes[]>();
  /** What has come after the sealed parts. */
  private tail: Bytes[] = [];
  /** The bytes of each part that have yet to be read. Until that is known, all are kept. */
  private unread: Map<number, number> | undefined;

  constructor(
    private readonly room: Room,
    private readonly isDigested: () => boolean,
  ) {}

  get isWhole(): boolean {
    return !this.sealed.includes(undefined);
  }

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
    const [chunks, index] = [this.tail, this.sealed.length];
    this.tail = [];
    if (this.isDigested()) this.digests.push(sha256(joined(chunks)));
    if (this.room.bytes >= lengthOf(chunks)) {
      this.room.bytes -= lengthOf(chunks);
      this.sealed.push(chunks);
    } else {
      this.recent.set(index, chunks);
      this.sealed.push(stow(chunks));
    }
    this.recent.delete(index - RECENT_PARTS);
    this.dropIfRead(index);
  }

  /** Each part is dropped once `done` has named all that these ranges have of it. */
  keepOnly(ranges: readonly Range[]): void {
    this.unread = new Map();
    for (const range of ranges) this.count(range, 1);
    for (const index of this.sealed.keys()) this.dropIfRead(index);
  }

  done(range: Range): void {
    this.count(range, -1);
    for (const [index] of cut(range)) this.dropIfRead(index);
  }

  /** What is dropped after this call is still read. */
  async read(offset: number, length: number): Promise<Pieces> {
    const pieces = [...cut({ offset, length })].map(async ([index, start, end]) => {
      const part = index === this.sealed.length ? this.tail : (this.recent.get(index) ?? this.sealed[index]);
      if (!part) throw new Error(`byte ${offset} is no longer held`);
      return readPart(await part, start, end);
    });
    return (await Promise.all(pieces)).flat();
  }

  /** Whether these very bytes are at the offset. */
  async holds(offset: number, bytes: Uint8Array): Promise<boolean> {
    if (offset + bytes.length > this.size) return false;
    return areEqual(joined(await this.read(offset, bytes.length)), bytes);
  }

  /** Names the content of a file that has ended. */
  async digest(): Promise<string> {
    const digests = (await Promise.all(this.digests)).flatMap((digest) => [...digest]);
    return (await sha256(Uint8Array.from(digests))).join();
  }

  clear(): void {
    this.keepOnly([]);
    this.tail = [];
  }

  private count(range: Range, sign: number): void {
    for (const [index, start, end] of cut(range)) {
      this.unread?.set(index, (this.unread.get(index) ?? 0) + sign * (end - start));
    }
  }

  private dropIfRead(index: number): void {
    const part = this.sealed[index];
    if (!part || !this.unread || this.unread.get(index)) return;
    if (Array.isArray(part)) this.room.bytes += lengthOf(part);
    this.sealed[index] = undefined;
    this.recent.delete(index);
  }
}

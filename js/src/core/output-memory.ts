const PAGE_BYTES = 4096;
const LEAST_PREPARED_BYTES = 64 << 10;

export function touchPages(bytes: Uint8Array): void {
  for (let at = 0; at < bytes.length; at += PAGE_BYTES) bytes[at] = 1;
}

/** Memory for a call's outputs. Fresh pages are slow to touch, so large outputs get theirs while the GPU still works. */
export class OutputMemory {
  private readonly prepared: Uint8Array<ArrayBuffer>[] = [];
  /** Whether each is still to be had. */
  private readonly offered = new Map<Uint8Array, boolean>();

  prepare(size: number): void {
    if (size < LEAST_PREPARED_BYTES) return;
    const bytes = new Uint8Array(size);
    touchPages(bytes);
    this.prepared.push(bytes);
  }

  /** Lets an output have these bytes, which fill their buffer, without a copy. A second output gets one. */
  offer(bytes: Uint8Array): void {
    if (!this.offered.has(bytes)) this.offered.set(bytes, true);
  }

  copyOf(bytes: Uint8Array): ArrayBuffer {
    if (this.offered.get(bytes)) {
      this.offered.set(bytes, false);
      return bytes.buffer as ArrayBuffer;
    }
    const at = this.prepared.findIndex(({ length }) => length === bytes.length);
    const [copy = new Uint8Array(bytes.length)] = at < 0 ? [] : this.prepared.splice(at, 1);
    copy.set(bytes);
    return copy.buffer;
  }
}

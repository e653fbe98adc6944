const PAGE_BYTES = 4096;
const LEAST_PREPARED_BYTES = 64 << 10;

/** Memory for a call's outputs. Fresh pages are slow to touch, so large outputs get theirs while the GPU still works. */
export class OutputMemory {
  private readonly prepared: Uint8Array<ArrayBuffer>[] = [];

  prepare(size: number): void {
    if (size < LEAST_PREPARED_BYTES) return;
    const bytes = new Uint8Array(size);
    for (let at = 0; at < size; at += PAGE_BYTES) bytes[at] = 1;
    this.prepared.push(bytes);
  }

  copyOf(bytes: Uint8Array): ArrayBuffer {
    const at = this.prepared.findIndex(({ length }) => length === bytes.length);
    const [copy = new Uint8Array(bytes.length)] = at < 0 ? [] : this.prepared.splice(at, 1);
    copy.set(bytes);
    return copy.buffer;
  }
}

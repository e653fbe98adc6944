import { Changed } from './http.js';

interface Peek {
  readonly offset: number;
  readonly bytes: Uint8Array;
}

/** What ranges have given ahead of a download, until that has borne it out. */
export class Peeks {
  private peeks: Peek[] = [];

  add(peek: Peek): void {
    this.peeks.push(peek);
  }

  find(offset: number, length: number): Uint8Array | undefined {
    const peek = this.peeks.find((peek) => peek.offset <= offset && offset + length <= peek.offset + peek.bytes.length);
    return peek?.bytes.subarray(offset - peek.offset, offset + length - peek.offset);
  }

  /** Fails unless the download's next bytes agree with the peeks. */
  compare(offset: number, arrived: Uint8Array): void {
    const end = offset + arrived.length;
    for (const { offset: start, bytes } of this.peeks) {
      const last = Math.min(end, start + bytes.length);
      for (let at = Math.max(offset, start); at < last; at++) {
        if (bytes[at - start] !== arrived[at - offset]) throw new Changed();
      }
    }
    this.peeks = this.peeks.filter((peek) => peek.offset + peek.bytes.length > end);
  }
}

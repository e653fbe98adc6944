import { WeftError } from '../errors.js';
import type { Exports, Pointer } from './exports.js';

const WORD_RANGE = 2 ** 32;
const encoder = new TextEncoder();
const decoder = new TextDecoder();

/** Joins the two words of a 64-bit size. */
export function wide(words: Uint32Array, at: number): number {
  return (words[at] as number) + (words[at + 1] as number) * WORD_RANGE;
}

/** Wasm memory. It may grow during any call of the core, which empties the views taken before. */
export class Heap {
  private byteView = new Uint8Array(0);
  private wordView = new Uint32Array(0);
  private readonly slots: { at: Pointer; size: number }[] = [];

  constructor(private readonly wasm: Exports) {}

  get bytes(): Uint8Array<ArrayBuffer> {
    if (this.byteView.length === 0) this.byteView = new Uint8Array(this.wasm.memory.buffer);
    return this.byteView;
  }

  get words(): Uint32Array {
    if (this.wordView.length === 0) this.wordView = new Uint32Array(this.wasm.memory.buffer);
    return this.wordView;
  }

  readText(text: Pointer): string {
    const { bytes } = this;
    return decoder.decode(bytes.subarray(text >>> 0, bytes.indexOf(0, text >>> 0)));
  }

  readShape(shape: Pointer, rank: number): number[] {
    const { words } = this;
    const dims: number[] = [];
    for (let i = 0; i < rank; i++) dims.push(wide(words, (shape >>> 2) + 2 * i));
    return dims;
  }

  writeDoubles(destination: Pointer, values: readonly number[]): void {
    new Float64Array(this.bytes.buffer, destination >>> 0, values.length).set(values);
  }

  /** Places an argument for the core. It lasts until the next one in the same slot. */
  text(value: string, slot = 0): Pointer {
    const size = 3 * value.length + 1;
    const at = this.reserve(slot, size);
    const { bytes } = this;
    // A decoder passes over a hundred short names on each step, for which the encoder is slow to start.
    let length = 0;
    for (; length < value.length && value.charCodeAt(length) < 0x80; length++)
      bytes[at + length] = value.charCodeAt(length);
    if (length < value.length) length = encoder.encodeInto(value, bytes.subarray(at, at + size)).written;
    bytes[at + length] = 0;
    return at;
  }

  shape(dims: readonly number[], slot: number): Pointer {
    const at = this.reserve(slot, 8 * dims.length);
    const { words } = this;
    let next = at >>> 2;
    for (const size of dims) {
      words[next++] = size % WORD_RANGE;
      words[next++] = size / WORD_RANGE;
    }
    return at;
  }

  private reserve(slot: number, size: number): Pointer {
    const held = this.slots[slot];
    if (held && held.size >= size) return held.at;
    const grown = { at: this.wasm.weft_allocate(2 * size + 8) >>> 0, size: 2 * size };
    if (grown.at === 0) throw new WeftError('device', 'WebAssembly ran out of memory; release unused sessions');
    this.wasm.weft_free(held?.at ?? 0);
    this.slots[slot] = grown;
    return grown.at;
  }
}

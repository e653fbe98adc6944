import type { Pointer } from './exports.js';
import { wide } from './heap.js';

// The sizes of the structs of src/runtime/device/device.h, in 32-bit words.
/** Pipeline, bind group, workgroups in x, workgroups in y. */
export const DISPATCH_WORDS = 4;
const RANGE_WORDS = 6;
const COPY_WORDS = 10;

export interface BufferRange {
  readonly buffer: number;
  readonly offset: number;
  readonly size: number;
}

export interface Copy {
  readonly from: BufferRange;
  readonly to: number;
  readonly toOffset: number;
}

function rangeAt(words: Uint32Array, at: number): BufferRange {
  return { buffer: words[at] as number, offset: wide(words, at + 2), size: wide(words, at + 4) };
}

export function readRanges(words: Uint32Array, first: Pointer, count: number): BufferRange[] {
  const ranges: BufferRange[] = [];
  for (let i = 0; i < count; i++) ranges.push(rangeAt(words, (first >>> 2) + i * RANGE_WORDS));
  return ranges;
}

export function readCopies(words: Uint32Array, first: Pointer, count: number): Copy[] {
  const copies: Copy[] = [];
  for (let at = first >>> 2; copies.length < count; at += COPY_WORDS) {
    copies.push({ from: rangeAt(words, at), to: words[at + 6] as number, toOffset: wide(words, at + 8) });
  }
  return copies;
}

/** A view, which lasts until the memory grows. */
export function viewDispatches(words: Uint32Array, first: Pointer, count: number): Uint32Array {
  return words.subarray(first >>> 2, (first >>> 2) + count * DISPATCH_WORDS);
}

import { Handles } from './handles.js';

/** A feed of this size gets a block, since wasm memory would keep it for good. */
export const LEAST_FED_BLOCK_BYTES = 32 << 20;
const MOST_SPARE_BYTES = LEAST_FED_BLOCK_BYTES;

export interface Block {
  bytes: Uint8Array<ArrayBuffer>;
  /** The caller's own array, one that is used again for feeds, or one that may become an output's. */
  kind: 'lent' | 'reused' | 'free';
}

/** Memory outside wasm that the core knows by number. */
export class Blocks {
  private readonly blocks = new Handles<Block>();
  private readonly spare: Uint8Array<ArrayBuffer>[] = [];

  get(id: number): Block {
    return this.blocks.get(id);
  }

  add(block: Block): number {
    return this.blocks.add(block);
  }

  /** Replaces lent bytes by a copy. Fresh pages are slow to touch, so those of earlier feeds come first. */
  keep(block: Block): void {
    if (block.kind !== 'lent') return;
    const { length } = block.bytes;
    const at = this.spare.findIndex((spare) => spare.length === length);
    const [copy = new Uint8Array(length)] = at < 0 ? [] : this.spare.splice(at, 1);
    copy.set(block.bytes);
    Object.assign(block, { bytes: copy, kind: length < MOST_SPARE_BYTES ? 'reused' : 'free' });
  }

  remove(id: number): void {
    const block = this.blocks.remove(id);
    if (block?.kind === 'reused') this.spare.push(block.bytes);
    while (this.spare.reduce((sum, { length }) => sum + length, 0) > MOST_SPARE_BYTES) this.spare.shift();
  }
}

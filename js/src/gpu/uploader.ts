import { between, copyTo, joined, lengthOf, type Pieces } from '../files/pieces.js';
import { PIECE_BYTES } from '../files/read-ahead.js';
import { copyThrough, createStaging } from './stager.js';
import { promptly } from './waiting.js';

const STAGING_BUFFERS = 4;
const LEAST_STAGED_BYTES = 1 << 20;

/**
 * Streams weights to the GPU through a few staging buffers, each of which is used again once the GPU has read it. That
 * bounds the host's memory, and spares the allocations that Dawn makes for `writeBuffer`.
 */
export class Uploader {
  /** Longest in use first. A buffer that cannot be mapped again is left out: the next check reports why. */
  private readonly staging: Promise<GPUBuffer | undefined>[] = [];

  private unstagedBytes = 0;

  constructor(private readonly device: GPUDevice) {}

  /** Pads the end with zeros to a multiple of 4. */
  async upload(
    buffer: GPUBuffer,
    offset: number,
    length: number,
    read: (offset: number, length: number) => Promise<Pieces>,
  ): Promise<void> {
    for (let done = 0; done < length; done += PIECE_BYTES) {
      const size = Math.min(PIECE_BYTES, length - done);
      const pieces = await read(done, size);
      const whole = size - (size % 4);
      if (whole < size) {
        const tail = new Uint8Array(4);
        copyTo(tail, 0, between(pieces, whole, size));
        this.device.queue.writeBuffer(buffer, offset + done + whole, tail);
      }
      await this.write(buffer, offset + done, between(pieces, 0, whole));
    }
  }

  /** Frees the staging buffers. */
  rest(): void {
    for (const staging of this.staging.splice(0)) void staging.then((idle) => idle?.destroy());
  }

  private async write(buffer: GPUBuffer, offset: number, pieces: Pieces): Promise<void> {
    const length = lengthOf(pieces);
    // Small weights would spend their time waiting for a buffer. One is staged now and then, which holds back the rest.
    this.unstagedBytes += length;
    if (length < LEAST_STAGED_BYTES && this.unstagedBytes < PIECE_BYTES) {
      const bytes = joined(pieces);
      this.device.queue.writeBuffer(buffer, offset, bytes.buffer, bytes.byteOffset, bytes.length);
      return;
    }
    this.unstagedBytes = 0;
    const used = this.staging.length < STAGING_BUFFERS ? undefined : this.staging.shift();
    const staging = (used && (await promptly(this.device, used))) ?? createStaging(this.device, PIECE_BYTES);
    const mapped = copyThrough(this.device, staging, pieces, buffer, offset);
    this.staging.push(
      mapped.then(
        () => staging,
        () => undefined,
      ),
    );
  }
}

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
    read: (offset: number, length: number) => Promise<Uint8Array>,
  ): Promise<void> {
    for (let done = 0; done < length; done += PIECE_BYTES) {
      const piece = await read(done, Math.min(PIECE_BYTES, length - done));
      const whole = piece.length - (piece.length % 4);
      if (whole < piece.length) {
        const tail = new Uint8Array(4);
        tail.set(piece.subarray(whole));
        this.device.queue.writeBuffer(buffer, offset + done + whole, tail);
      }
      await this.write(buffer, offset + done, piece.subarray(0, whole));
    }
  }

  /** Frees the staging buffers. */
  rest(): void {
    for (const staging of this.staging.splice(0)) void staging.then((idle) => idle?.destroy());
  }

  private async write(buffer: GPUBuffer, offset: number, bytes: Uint8Array): Promise<void> {
    // Small weights would spend their time waiting for a buffer. One is staged now and then, which holds back the rest.
    this.unstagedBytes += bytes.length;
    if (bytes.length < LEAST_STAGED_BYTES && this.unstagedBytes < PIECE_BYTES) {
      this.device.queue.writeBuffer(buffer, offset, bytes.buffer, bytes.byteOffset, bytes.length);
      return;
    }
    this.unstagedBytes = 0;
    const used = this.staging.length < STAGING_BUFFERS ? undefined : this.staging.shift();
    const staging = (used && (await promptly(this.device, used))) ?? createStaging(this.device, PIECE_BYTES);
    const mapped = copyThrough(this.device, staging, bytes, buffer, offset);
    this.staging.push(
      mapped.then(
        () => staging,
        () => undefined,
      ),
    );
  }
}

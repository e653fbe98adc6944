const PIECE_BYTES = 4 << 20;
const BYTES_PER_FENCE = 16 << 20;

/** Streams bytes to the GPU. At most two fences' worth wait in the driver's staging memory. */
export class Uploader {
  private sinceFence = 0;
  private fence: Promise<unknown> | undefined;

  constructor(private readonly queue: GPUQueue) {}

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
      this.queue.writeBuffer(buffer, offset + done, piece.buffer, piece.byteOffset, whole);
      if (whole < piece.length) {
        const tail = new Uint8Array(4);
        tail.set(piece.subarray(whole));
        this.queue.writeBuffer(buffer, offset + done + whole, tail);
      }
      this.sinceFence += piece.length;
      if (this.sinceFence >= BYTES_PER_FENCE) await this.holdBack();
    }
  }

  private holdBack(): Promise<unknown> | undefined {
    const previous = this.fence;
    this.queue.submit([]);
    // A lost device is reported by the check that follows the upload.
    this.fence = this.queue.onSubmittedWorkDone().catch(() => {});
    this.sinceFence = 0;
    return previous;
  }
}

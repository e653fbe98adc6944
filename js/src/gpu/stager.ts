import { copyTo, lengthOf, type Pieces } from '../files/pieces.js';
import { COPY_SRC, MAP_WRITE } from './flags.js';

const LEAST_STAGED_BYTES = 1 << 20;
/** Many medium writes for one submission cost as much, since they overflow the memory that Dawn keeps. */
const LEAST_STAGED_OF_MANY_BYTES = 128 << 10;
const MOST_KEPT_BYTES = 256 << 20;
/** Buffers larger than this go after so many writes that needed none of them. */
const LARGE_BYTES = 32 << 20;
const MOST_SMALL_WRITES = 32;

export function createStaging(device: GPUDevice, size: number): GPUBuffer {
  return device.createBuffer({ size, usage: MAP_WRITE | COPY_SRC, mappedAtCreation: true });
}

/** Writes whole words by way of a mapped buffer. Resolves once that is mapped again. */
export function copyThrough(
  device: GPUDevice,
  staging: GPUBuffer,
  bytes: Pieces,
  to: GPUBuffer,
  offset: number,
): Promise<unknown> {
  const length = lengthOf(bytes);
  copyTo(new Uint8Array(staging.getMappedRange(0, length)), 0, bytes);
  staging.unmap();
  const encoder = device.createCommandEncoder();
  encoder.copyBufferToBuffer(staging, 0, to, offset, length);
  device.queue.submit([encoder.finish()]);
  return staging.mapAsync(MAP_WRITE);
}

/**
 * Writes inputs to the GPU. For a large `writeBuffer`, Dawn allocates staging memory each time, which takes longer than
 * most models run. So large writes go through buffers that are kept, and mapped again once the GPU has read them.
 */
export class Stager {
  private readonly mapped: GPUBuffer[] = [];
  private keptBytes = 0;
  private smallWrites = 0;
  /** Since the latest submission. */
  writtenBytes = 0;

  constructor(private readonly device: GPUDevice) {}

  write(buffer: GPUBuffer, offset: number, bytes: Uint8Array<ArrayBuffer>): void {
    this.smallWrites = bytes.length > LARGE_BYTES ? 0 : this.smallWrites + 1;
    if (this.smallWrites >= MOST_SMALL_WRITES && this.keptBytes > LARGE_BYTES) this.dropLarge();
    this.writtenBytes += bytes.length;
    const isStaged = this.writtenBytes >= LEAST_STAGED_BYTES && bytes.length >= LEAST_STAGED_OF_MANY_BYTES;
    const staging = isStaged ? this.take(bytes.length) : undefined;
    if (!staging) {
      this.device.queue.writeBuffer(buffer, offset, bytes.buffer, bytes.byteOffset, bytes.length);
      return;
    }
    // If the device is lost, the run reports it.
    copyThrough(this.device, staging, [bytes], buffer, offset).then(
      () => this.mapped.push(staging),
      () => {},
    );
  }

  private dropLarge(): void {
    for (const staging of this.mapped.splice(0)) {
      if (staging.size <= LARGE_BYTES) {
        this.mapped.push(staging);
        continue;
      }
      this.keptBytes -= staging.size;
      staging.destroy();
    }
  }

  private take(bytes: number): GPUBuffer | undefined {
    const size = 2 ** Math.ceil(Math.log2(bytes));
    const at = this.mapped.findIndex((staging) => staging.size === size);
    if (at >= 0) return this.mapped.splice(at, 1)[0];
    if (this.keptBytes + size > MOST_KEPT_BYTES) return undefined;
    this.keptBytes += size;
    return createStaging(this.device, size);
  }
}

const MOST_KEPT = 256;

/** Command buffers that were encoded while the GPU was busy, for submissions that the core expects to repeat. */
export class EncodedAhead {
  private readonly kept: { dispatches: Uint32Array; commands: GPUCommandBuffer }[] = [];

  add(dispatches: Uint32Array, commands: GPUCommandBuffer): void {
    if (this.kept.push({ dispatches: dispatches.slice(), commands }) > MOST_KEPT) this.kept.shift();
  }

  take(wanted: Uint32Array): GPUCommandBuffer | undefined {
    const at = this.kept.findIndex(
      ({ dispatches }) => dispatches.length === wanted.length && dispatches.every((word, i) => word === wanted[i]),
    );
    return at < 0 ? undefined : this.kept.splice(at, 1)[0]?.commands;
  }

  /** A handle that was released may come to mean another object. */
  clear(): void {
    this.kept.length = 0;
  }
}

/** Parsed, this much text takes about 10 MB. */
const TEXT_PER_COLLECTION = 128 << 10;
/** Growth in outside memory that makes V8 collect garbage. */
const PRESSURE_BYTES = 65 << 20;

/**
 * Dawn keeps each parsed shader, at some 80 times the size of its text, until V8 collects the module. It does not tell V8
 * of that memory, so a large model's modules would all pile up. This prompts V8.
 */
export class ShaderMemory {
  private uncollectedText = 0;

  /** To be told the length of each module before it is made. */
  makeRoomFor(length: number): void {
    this.uncollectedText += length;
    if (this.uncollectedText < TEXT_PER_COLLECTION) return;
    this.uncollectedText = 0;
    // Its pages are never touched, so it takes no memory.
    new ArrayBuffer(PRESSURE_BYTES);
  }
}

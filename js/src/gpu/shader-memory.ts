/** Enough to keep Dawn's threads busy while this one is not there to hand them more. */
const MOST_IN_FLIGHT = 6;
/** Parsed, this much text takes about 10 MB. */
const TEXT_PER_COLLECTION = 128 << 10;
/** Growth in outside memory that makes V8 collect garbage. */
const PRESSURE_BYTES = 65 << 20;

/**
 * Dawn keeps each parsed shader, at some 80 times the size of its text, until V8 collects the module. It does not tell V8
 * of that memory, so a large model's modules would all pile up. This makes them a few at a time, and prompts V8.
 */
export class ShaderMemory {
  private readonly waiting: (() => void)[] = [];
  private inFlight = 0;
  private uncollectedText = 0;

  /** Starts `compile` once few others are under way, in the order of the calls. */
  async inTurn(compile: () => Promise<void>): Promise<void> {
    if (this.inFlight < MOST_IN_FLIGHT) this.inFlight++;
    else await new Promise<void>((resolve) => this.waiting.push(resolve));
    try {
      await compile();
    } finally {
      const next = this.waiting.shift();
      if (next) next();
      else this.inFlight--;
    }
  }

  /** To be told of each module before it is made. */
  makeRoomFor(code: string): void {
    this.uncollectedText += code.length;
    if (this.uncollectedText < TEXT_PER_COLLECTION) return;
    this.uncollectedText = 0;
    // Its pages are never touched, so it takes no memory.
    new ArrayBuffer(PRESSURE_BYTES);
  }
}

import { Changed, rangeOf } from './http.js';
import type { Origin } from './origin.js';
import { Parts } from './parts.js';
import type { Source } from './source.js';
import { Transfer } from './transfer.js';

const MAX_PEEK_BYTES = 256 << 10;

/**
 * Fetches a file once, from start to end. A read waits for its bytes. Small and urgent ones ahead of the download are also
 * asked for by range, so that the graph is read, and its pipelines compile, while the weights arrive.
 */
class Download implements Source {
  size = 0;
  readonly isDistant = true;
  private readonly parts: Parts;
  /** What ranges have given. The download must bear it out. */
  private readonly peeks: { offset: number; bytes: Uint8Array }[] = [];
  private hasRanges = true;
  private ended = false;
  private readonly waiting: (() => void)[] = [];
  private readonly cancel = new AbortController();
  private readonly transfer: Transfer;
  private readonly opened: Promise<void>;
  private readonly finished: Promise<void>;

  constructor(
    private readonly origin: Origin,
    private readonly url: URL,
    /** Whether `verify` will have to name the version. */
    isNamed: boolean,
  ) {
    const wake = () => {
      for (const resume of this.waiting.splice(0)) resume();
    };
    this.parts = new Parts(() => isNamed && this.transfer.tag === undefined);
    this.transfer = new Transfer(origin, url, this.parts, this.cancel.signal, wake);
    let onOpened = (): void => {};
    this.opened = new Promise((resolve) => {
      onOpened = resolve;
    });
    this.finished = this.transfer.run(onOpened).finally(() => {
      this.ended = true;
      wake();
    });
    // A failure reaches whoever reads next.
    this.finished.catch(() => {});
  }

  /** Content-Length may count compressed bytes, so only a range or the whole download tells the size. */
  async measure(): Promise<void> {
    const whole = this.finished.then(() => this.parts.size);
    const told = this.opened.then(async () => {
      const reply = await this.range(0, 1);
      this.transfer.total ??= reply?.total;
      return reply?.total ?? whole;
    });
    this.size = await Promise.race([told, whole]);
  }

  async read(offset: number, length: number, isUrgent = false): Promise<Uint8Array> {
    const end = offset + length;
    const known =
      isUrgent && this.peeks.find((peek) => peek.offset <= offset && end <= peek.offset + peek.bytes.length);
    if (known) return known.bytes.subarray(offset - known.offset, end - known.offset);
    if (isUrgent && end > this.parts.size && length <= MAX_PEEK_BYTES && this.hasRanges) {
      const reply = await Promise.race([this.range(offset, length), this.reach(end)]);
      if (reply?.total === this.size) {
        this.peeks.push({ offset, bytes: reply.bytes });
        return reply.bytes;
      }
    }
    await this.reach(end);
    return this.parts.read(offset, length);
  }

  async verify(): Promise<string> {
    await this.finished;
    if (this.parts.size !== this.size) throw new Changed();
    for (const { offset, bytes } of this.peeks.splice(0)) {
      if (!(await this.parts.holds(offset, bytes))) throw new Changed();
    }
    return `${this.size} ${this.transfer.tag ?? (await this.parts.digest())}`;
  }

  async confirm(): Promise<void> {
    // A commit never changes.
    if (!this.origin.commit) await this.transfer.confirm();
  }

  close(): void {
    this.cancel.abort();
    this.parts.clear();
    this.peeks.length = 0;
  }

  private async reach(end: number): Promise<undefined> {
    while (this.parts.size < end && !this.ended) await new Promise<void>((resume) => this.waiting.push(resume));
    if (this.parts.size >= end) return;
    await this.finished;
    throw new Changed();
  }

  /** Undefined if the server does not give exactly this range. It is then asked for no other, as it may be busy. */
  private async range(offset: number, length: number): Promise<{ bytes: Uint8Array; total: number } | undefined> {
    const last = offset + length - 1;
    const headers = { Range: `bytes=${offset}-${last}` };
    try {
      // Through the browser's cache, this would wait for the download.
      const response = await this.origin.fetch(this.url, { headers, cache: 'no-store', signal: this.cancel.signal });
      const [start, end, total = 0] = rangeOf(response) ?? [];
      if (start === offset && end === last && this.transfer.agreesWith(response) !== false) {
        const bytes = new Uint8Array(await response.arrayBuffer());
        if (bytes.length === length) return { bytes, total };
      }
      await response.body?.cancel();
    } catch {
      // The download brings the same bytes, or the error.
    }
    this.hasRanges = false;
    return undefined;
  }
}

export async function download(origin: Origin, url: URL, isNamed: boolean, closed: AbortSignal): Promise<Source> {
  closed.throwIfAborted();
  const source = new Download(origin, url, isNamed);
  closed.addEventListener('abort', () => source.close());
  await source.measure();
  return source;
}

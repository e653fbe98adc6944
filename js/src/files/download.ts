import { rangeOf } from './http.js';
import { blobBytes, type Source } from './source.js';
import { Transfer } from './transfer.js';

const PART_BYTES = 4 << 20;
const MAX_PEEK_BYTES = 256 << 10;

/**
 * Fetches a file once, from start to end, into Blobs, which browsers keep outside the heap and page to disk. A read
 * waits for its bytes. Small ones far ahead of the download are also asked for by range, so that the graph is read,
 * and its pipelines compile, while the weights arrive.
 */
class Download implements Source {
  size = 0;
  private readonly parts: Blob[] = [];
  private stored = 0;
  private ended = false;
  private advanced = (): void => {};
  private readonly cancel = new AbortController();
  private readonly transfer: Transfer;
  private readonly opened: Promise<void>;
  private readonly finished: Promise<void>;

  constructor(private readonly url: URL) {
    this.transfer = new Transfer(url, this.cancel.signal);
    let onOpened = (): void => {};
    this.opened = new Promise((resolve) => {
      onOpened = resolve;
    });
    this.finished = this.store(onOpened).finally(() => {
      this.ended = true;
      this.advanced();
    });
    // A failure reaches whoever reads next.
    this.finished.catch(() => {});
  }

  /** Content-Length may count compressed bytes, so only a range or the whole download tells the size. */
  async measure(): Promise<void> {
    const whole = this.finished.then(() => this.stored);
    const told = this.opened.then(() => this.range(0, 1)).then((reply) => reply?.total ?? whole);
    this.size = await Promise.race([told, whole]);
  }

  async read(offset: number, length: number): Promise<Uint8Array> {
    const end = offset + length;
    if (end > this.stored && length <= MAX_PEEK_BYTES) {
      const reply = await Promise.race([this.range(offset, length), this.reach(end)]);
      if (reply?.total === this.size) return reply.bytes;
    }
    await this.reach(end);
    const slices: Blob[] = [];
    let start = 0;
    for (const part of this.parts) {
      if (start < end && start + part.size > offset) slices.push(part.slice(Math.max(offset - start, 0), end - start));
      start += part.size;
    }
    return blobBytes(new Blob(slices));
  }

  close(): void {
    this.cancel.abort();
    this.parts.length = 0;
  }

  private async store(onOpened: () => void): Promise<void> {
    const chunks: Uint8Array<ArrayBuffer>[] = [];
    let held = 0;
    const endPart = () => {
      this.parts.push(new Blob(chunks.splice(0)));
      this.stored += held;
      held = 0;
      this.advanced();
    };
    await this.transfer.run(onOpened, (chunk) => {
      chunks.push(chunk);
      held += chunk.length;
      if (held >= PART_BYTES) endPart();
    });
    endPart();
  }

  private async reach(end: number): Promise<undefined> {
    while (this.stored < end && !this.ended) {
      await new Promise<void>((resolve) => {
        this.advanced = resolve;
      });
    }
    if (this.stored < end) await this.finished;
  }

  /** Undefined if the server does not give exactly this range. */
  private async range(offset: number, length: number): Promise<{ bytes: Uint8Array; total: number } | undefined> {
    const last = offset + length - 1;
    const headers = { Range: `bytes=${offset}-${last}` };
    try {
      // Through the browser's cache, this would wait for the download.
      const response = await fetch(this.url, { headers, cache: 'no-store', signal: this.cancel.signal });
      const [start, end, total = 0] = rangeOf(response) ?? [];
      if (start === offset && end === last && this.transfer.agreesWith(response)) {
        return { bytes: new Uint8Array(await response.arrayBuffer()), total };
      }
      await response.body?.cancel();
    } catch {
      // The download brings the same bytes, or the error.
    }
    return undefined;
  }
}

export async function download(url: URL, closed: AbortSignal): Promise<Source> {
  closed.throwIfAborted();
  const source = new Download(url);
  closed.addEventListener('abort', () => source.close());
  await source.measure();
  return source;
}

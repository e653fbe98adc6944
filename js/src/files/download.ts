import { blobBytes, type Source } from './source.js';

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
  private readonly finished: Promise<void>;

  constructor(
    private readonly url: URL,
    body: ReadableStream<Uint8Array<ArrayBuffer>> | null,
    private readonly cancel: AbortController,
  ) {
    this.finished = this.store(body).finally(() => {
      this.ended = true;
      this.advanced();
    });
    // A failure reaches whoever reads next.
    this.finished.catch(() => {});
  }

  /** Content-Length may count compressed bytes, so only a range or the whole download tells the size. */
  async measure(): Promise<void> {
    const whole = this.finished.then(() => this.stored);
    const told = this.range(0, 1).then((reply) => reply?.total ?? whole);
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

  private async store(body: ReadableStream<Uint8Array<ArrayBuffer>> | null): Promise<void> {
    const reader = body?.getReader();
    let chunks: Uint8Array<ArrayBuffer>[] = [];
    let held = 0;
    for (let done = false; reader && !done; ) {
      const next = await reader.read();
      done = next.done;
      if (next.value) chunks.push(next.value);
      held += next.value?.length ?? 0;
      if (held < PART_BYTES && !done) continue;
      this.parts.push(new Blob(chunks));
      this.stored += held;
      chunks = [];
      held = 0;
      this.advanced();
    }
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
    const range = `${offset}-${offset + length - 1}`;
    // Through the browser's cache, this would wait for the download.
    const request = { headers: { Range: `bytes=${range}` }, cache: 'no-store', signal: this.cancel.signal } as const;
    try {
      const response = await fetch(this.url, request);
      const [, given, total] = /^bytes (\d+-\d+)\/(\d+)$/.exec(response.headers.get('Content-Range') ?? '') ?? [];
      if (response.status === 206 && given === range && !response.headers.has('Content-Encoding')) {
        return { bytes: new Uint8Array(await response.arrayBuffer()), total: Number(total) };
      }
      await response.body?.cancel();
    } catch {
      // The download brings the same bytes, or the error.
    }
    return undefined;
  }
}

export async function download(url: URL, closed: AbortSignal): Promise<Source> {
  const cancel = new AbortController();
  closed.throwIfAborted();
  closed.addEventListener('abort', () => cancel.abort());
  const response = await fetch(url, { signal: cancel.signal });
  if (!response.ok) throw new Error(`the server answered ${response.status} ${response.statusText}`);
  const source = new Download(url, response.body, cancel);
  await source.measure();
  return source;
}

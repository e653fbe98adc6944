import { env } from '../env.js';
import { messageOf } from '../errors.js';
import { failureOf, pause, Refusal, rangeOf, STALL_MS } from './http.js';

/** Attempts in a row that may bring no new byte. */
const MAX_FRUITLESS = 3;
const RETRY_PAUSE_MS = 250;

type Chunk = Uint8Array<ArrayBuffer>;

/** A file's bytes from start to end. A connection that breaks or stalls is replaced, and goes on where it stopped. */
export class Transfer {
  private received = 0;
  private first: Headers | undefined;

  constructor(
    private readonly url: URL,
    private readonly cancelled: AbortSignal,
  ) {}

  /** Whether the reply is of the same version of the file as the first. If-Range would need a CORS preflight. */
  agreesWith({ headers }: Response): boolean {
    this.first ??= headers;
    // Servers mark the tag of a compressed reply as weak, or add the encoding to it.
    const version = (from: Headers, name: string) => from.get(name)?.replace(/^W\/|-(gzip|br|zstd)(?="$)/g, '');
    return ['ETag', 'Last-Modified'].every((name) => {
      const [before, now] = [this.first as Headers, headers].map((from) => version(from, name));
      return !before || !now || before === now;
    });
  }

  /** `opened` is called once the server has accepted the request. */
  async run(opened: () => void, deliver: (chunk: Chunk) => void): Promise<void> {
    for (let fruitless = 0; ; ) {
      const before = this.received;
      try {
        return await this.attempt(opened, deliver);
      } catch (error) {
        fruitless = this.received > before ? 0 : fruitless + 1;
        if (this.cancelled.aborted || error instanceof Refusal) throw error;
        if (fruitless === MAX_FRUITLESS) {
          throw this.received > 0 ? new Error(`it broke off after ${this.received} bytes: ${messageOf(error)}`) : error;
        }
        await pause(RETRY_PAUSE_MS * fruitless);
      }
    }
  }

  private async attempt(opened: () => void, deliver: (chunk: Chunk) => void): Promise<void> {
    this.cancelled.throwIfAborted();
    const connection = new AbortController();
    const hangUp = () => connection.abort(this.cancelled.reason);
    const { stallMs = STALL_MS } = env.weft;
    const patiently = <T>(arrival: Promise<T>) => {
      const timer = setTimeout(() => connection.abort(new Error(`nothing came for ${stallMs / 1000} s`)), stallMs);
      return arrival.finally(() => clearTimeout(timer));
    };
    this.cancelled.addEventListener('abort', hangUp);
    try {
      const rest: RequestInit = { headers: { Range: `bytes=${this.received}-` }, cache: 'no-store' };
      const response = await patiently(fetch(this.url, { ...(this.received > 0 && rest), signal: connection.signal }));
      let [at, total] = this.accept(response);
      opened();
      for (const reader = response.body?.getReader(); reader; ) {
        const { value } = await patiently(reader.read());
        if (!value) break;
        // A server without ranges starts again from the beginning.
        const fresh = value.subarray(this.received - at);
        at += value.length;
        this.received += fresh.length;
        if (fresh.length > 0) deliver(fresh);
      }
      if (at < (total ?? this.received)) throw new Error('the reply ended early');
    } finally {
      this.cancelled.removeEventListener('abort', hangUp);
      connection.abort();
    }
  }

  /** Where the reply starts in the file, and the file's size if it says. */
  private accept(response: Response): [start: number, total?: number | undefined] {
    if (!response.ok) throw failureOf(response);
    if (!this.agreesWith(response)) throw new Refusal('it changed on the server during the download');
    if (response.status !== 206) return [0];
    // A page of another origin sees Content-Range only if the server exposes it. The range is then the one asked for.
    const [start, , total] = response.headers.has('Content-Range') ? (rangeOf(response) ?? []) : [this.received];
    if (start === undefined || start > this.received)
      throw new Refusal('the server sent a range that was not asked for');
    return [start, total];
  }
}

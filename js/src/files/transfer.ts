import { env } from '../env.js';
import { messageOf } from '../errors.js';
import {
  Changed,
  hasValidator,
  isSameVersion,
  plainLengthOf,
  Refusal,
  rangeOf,
  STALL_MS,
  validatorOf,
} from './http.js';
import { isOffline, type Origin } from './origin.js';
import type { Parts } from './parts.js';
import { insist } from './patience.js';

/** The next bytes of a reply's body, or undefined at its end. */
type NextChunk = () => Promise<Uint8Array<ArrayBuffer> | undefined>;

/**
 * A file's bytes from start to end. A connection that breaks or stalls is replaced. It goes on where it stopped if the
 * server vouches for the version, and otherwise starts again and must bring the same bytes.
 */
export class Transfer {
  /** The file's size, if a reply has told it. */
  total: number | undefined;
  /** The size that the whole file's reply claims. */
  length: number | undefined;
  private first: Headers | undefined;
  private canResume = false;

  constructor(
    private readonly origin: Origin,
    private readonly url: URL,
    private readonly parts: Parts,
    private readonly cancelled: AbortSignal,
    /** Hears of the bytes that are about to be added. */
    private readonly onBytes: (offset: number, bytes: Uint8Array) => void,
  ) {}

  /** The server's name for this version of the file. */
  get tag(): string | undefined {
    return this.first && validatorOf(this.first);
  }

  /** Whether the reply is of the same version of the file as the first. Undefined if they do not say. */
  agreesWith({ headers }: Response): boolean | undefined {
    return this.first && isSameVersion(this.first, headers);
  }

  /** `opened` is called once the server has accepted the request. */
  async run(opened: () => void): Promise<void> {
    const { parts } = this;
    const attempt = () => {
      const rest = this.canResume && parts.size > 0 && { headers: { Range: `bytes=${parts.size}-` } };
      return this.exchange(this.first ? { ...rest, cache: 'no-store' } : {}, (response, next) => {
        const start = this.accept(response);
        opened();
        return this.receive(start, next, this.agreesWith(response) === true);
      });
    };
    try {
      await insist(attempt, this.cancelled, () => parts.size);
    } catch (error) {
      if (error instanceof Refusal || parts.size === 0) throw error;
      throw new Refusal(`it broke off after ${parts.size} bytes: ${messageOf(error)}`, 'try again');
    }
    parts.seal();
  }

  /** Fails if the server's file is no longer the one that came. That also mends a browser's stale cache. */
  async confirm(): Promise<void> {
    const compare = async (response: Response, next: NextChunk) => {
      if (!response.ok) {
        // An address that may be used only once tells nothing.
        const failure = this.origin.failureOf(response);
        if (failure instanceof Refusal) return;
        throw failure;
      }
      if (this.agreesWith(response)) return;
      let at = 0;
      for (let chunk = await next(); chunk; at += chunk.length, chunk = await next()) {
        if (!(await this.parts.holds(at, chunk))) throw new Changed();
      }
      if (at < this.parts.size) throw new Changed();
    };
    if (isOffline() || !this.url.protocol.startsWith('http')) return;
    await insist(() => this.exchange({ cache: 'no-cache' }, compare), this.cancelled);
  }

  private async exchange(
    init: RequestInit,
    use: (response: Response, next: NextChunk) => Promise<void>,
  ): Promise<void> {
    const connection = new AbortController();
    const hangUp = () => connection.abort(this.cancelled.reason);
    const { stallMs = STALL_MS } = env.weft;
    const patiently = <T>(arrival: Promise<T>) => {
      const timer = setTimeout(() => connection.abort(new Error(`nothing came for ${stallMs / 1000} s`)), stallMs);
      return arrival.finally(() => clearTimeout(timer));
    };
    this.cancelled.addEventListener('abort', hangUp);
    try {
      const response = await patiently(this.origin.fetch(this.url, { ...init, signal: connection.signal }));
      const reader = response.body?.getReader();
      await use(response, async () => reader && (await patiently(reader.read())).value);
    } finally {
      this.cancelled.removeEventListener('abort', hangUp);
      connection.abort();
    }
  }

  /** Gives where the reply starts in the file. */
  private accept(response: Response): number {
    if (!response.ok) throw this.origin.failureOf(response);
    if (!this.first) this.canResume = hasValidator(response.headers);
    this.first ??= response.headers;
    const agrees = this.agreesWith(response);
    if (agrees === false) throw new Changed();
    if (response.status !== 206) {
      this.length ??= plainLengthOf(response);
      return 0;
    }

    // A page of another origin sees Content-Range only if the server exposes it. The range is then the one asked for.
    const [start, , total] = response.headers.has('Content-Range') ? (rangeOf(response) ?? []) : [this.parts.size];
    if (start === undefined || start > this.parts.size) {
      throw new Refusal('the server sent a range that was not asked for');
    }
    if (start > 0 && !agrees) {
      this.canResume = false;
      throw new Error("the server did not name the file's version");
    }
    this.total = total ?? this.total;
    return start;
  }

  private async receive(start: number, next: NextChunk, isVouchedFor: boolean): Promise<void> {
    const { parts } = this;
    let at = start;
    for (let chunk = await next(); chunk; at += chunk.length, chunk = await next()) {
      const known = chunk.subarray(0, parts.size - at);
      if (known.length > 0 && !(parts.isWhole ? await parts.holds(at, known) : isVouchedFor)) throw new Changed();
      this.onBytes(parts.size, chunk.subarray(known.length));
      parts.add(chunk.subarray(known.length));
    }
    if (at < (this.total ?? parts.size)) throw new Error('the reply ended early');
  }
}

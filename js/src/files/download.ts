import { Changed, rangeOf } from './http.js';
import type { Origin } from './origin.js';
import { Parts, type Room } from './parts.js';
import { Peeks } from './peeks.js';
import type { Pieces } from './pieces.js';
import type { Range, Source } from './source.js';
import { Transfer } from './transfer.js';

const MAX_PEEK_BYTES = 256 << 10;
const BY_CONTENT = 'sha256:';

export interface Needs {
  readonly room: Room;
  /** Whether `verify` will have to name the version. */
  readonly isNamed: boolean;
  /** The name that it gave in an earlier load. */
  readonly earlier: string | undefined;
}

/**
 * Fetches a file once, from start to end. A read waits for its bytes. Small and urgent ones ahead of the download are also
 * asked for by range, so that the graph is read, and its pipelines compile, while the weights arrive.
 */
class Download implements Source {
  size = 0;
  readonly isDistant = true;
  private readonly parts: Parts;
  private readonly peeks = new Peeks();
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
    private readonly needs: Needs,
  ) {
    const wake = () => {
      for (const resume of this.waiting.splice(0)) resume();
    };
    this.parts = new Parts(needs.room, () => needs.isNamed && this.isNamedByContent);
    this.transfer = new Transfer(origin, url, this.parts, this.cancel.signal, (offset, bytes) => {
      this.peeks.compare(offset, bytes);
      wake();
    });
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

  async measure(): Promise<void> {
    const whole = this.finished.then(() => this.parts.size);
    const told = this.opened.then(async () => {
      const reply = await this.range(0, 1);
      this.transfer.total ??= reply?.total;
      return reply?.total ?? this.transfer.length ?? whole;
    });
    this.size = await Promise.race([told, whole]);
  }

  async read(offset: number, length: number, isUrgent = false): Promise<Pieces> {
    const end = offset + length;
    const known = isUrgent && this.peeks.find(offset, length);
    if (known) return [known];
    if (isUrgent && end > this.parts.size && length <= MAX_PEEK_BYTES && this.hasRanges) {
      const reply = await Promise.race([this.range(offset, length), this.reach(end)]);
      if (reply?.total === this.size) {
        await this.keepPeek(offset, reply.bytes);
        return [reply.bytes];
      }
    }
    await this.reach(end);
    return this.parts.read(offset, length);
  }

  keepOnly(ranges: readonly Range[], willConfirm: boolean): void {
    // `confirm` may compare the whole file with the server's, as does a new start where the server names no version.
    const mayCompare = (willConfirm && !this.origin.commit) || this.transfer.tag === undefined;
    if (!mayCompare) this.parts.keepOnly(ranges);
  }

  done(range: Range): void {
    this.parts.done(range);
  }

  async verify(): Promise<string> {
    await this.finished;
    if (this.parts.size !== this.size) throw new Changed();
    return `${this.isNamedByContent ? BY_CONTENT + (await this.parts.digest()) : this.transfer.tag} ${this.size}`;
  }

  async confirm(): Promise<void> {
    // A commit never changes.
    if (!this.origin.commit) await this.transfer.confirm();
  }

  close(): void {
    this.cancel.abort();
    this.parts.clear();
  }

  /** A date names a version only once it is a second old, so a later load must do as the first did. */
  private get isNamedByContent(): boolean {
    return this.transfer.tag === undefined || this.needs.earlier?.startsWith(BY_CONTENT) === true;
  }

  /** What the download has brought of it is compared now, and the rest as it comes. */
  private async keepPeek(offset: number, bytes: Uint8Array): Promise<void> {
    for (let at = 0; at < bytes.length && offset + at < this.parts.size; ) {
      const arrived = bytes.subarray(at, this.parts.size - offset);
      if (!(await this.parts.holds(offset + at, arrived))) throw new Changed();
      at += arrived.length;
    }
    this.peeks.add({ offset, bytes });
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

export async function download(origin: Origin, url: URL, needs: Needs, closed: AbortSignal): Promise<Source> {
  closed.throwIfAborted();
  const source = new Download(origin, url, needs);
  closed.addEventListener('abort', () => source.close());
  await source.measure();
  return source;
}

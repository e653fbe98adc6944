import { messageOf, WeftError } from '../errors.js';
import { Changed, hasValidator, isSameVersion, Refusal, rangeOf, STALL_MS } from './http.js';
import { encodePath, isRepository, Origin } from './origin.js';
import { insist } from './patience.js';
import type { Range } from './source.js';

/** As kListing in src/assessor/reading/locations.h. */
const LISTING = '/';

/** As RangeReader::Reply in src/assessor. */
export interface RangeReply {
  readonly fileSize: number;
  readonly pieces: readonly Uint8Array[];
  readonly ignoresRanges: boolean;
}

/** Undefined if the body has more than `most` bytes. */
async function readBody(response: Response, most: number, onProgress: () => void): Promise<Uint8Array | undefined> {
  if (Number(response.headers.get('Content-Length')) > most) return undefined;
  const reader = response.body?.getReader();
  const chunks: Uint8Array<ArrayBuffer>[] = [];
  let size = 0;
  for (let next = await reader?.read(); next?.value; next = await reader?.read()) {
    chunks.push(next.value);
    size += next.value.length;
    if (size > most) return undefined;
    onProgress();
  }
  return new Uint8Array(await new Blob(chunks).arrayBuffer());
}

/** One file on a server. */
class RemoteFile {
  /** Of the first reply. */
  first: Headers | undefined;
  private isRedirected = false;
  /**
   * Where a request without a range is redirected to. The address that a range leads to may be signed for it alone.
   * One that has served may expire, and is then looked up again.
   */
  private shortcut: Promise<{ url: string; hasServed: boolean } | undefined> | undefined;

  constructor(
    private readonly origin: Origin,
    private readonly url: string,
    private readonly closed: AbortSignal,
  ) {}

  read(range: Range, mostBytes: number): Promise<RangeReply> {
    return insist(() => this.attempt(range, mostBytes), this.closed);
  }

  private async attempt(range: Range, mostBytes: number): Promise<RangeReply> {
    if (this.isRedirected) this.shortcut ??= this.findShortcut();
    const lookup = this.shortcut;
    const shortcut = await lookup;
    if (shortcut) {
      try {
        const reply = await this.request(shortcut.url, range, mostBytes);
        shortcut.hasServed = true;
        return reply;
      } catch (error) {
        if (!(error instanceof Refusal) || error instanceof Changed) throw error;
        if (this.shortcut === lookup) this.shortcut = shortcut.hasServed ? undefined : Promise.resolve(undefined);
      }
    }
    return this.request(this.url, range, mostBytes);
  }

  private async findShortcut(): Promise<{ url: string; hasServed: boolean } | undefined> {
    const response = await this.origin.head(this.url, 'follow', this.closed);
    return response?.redirected ? { url: response.url, hasServed: false } : undefined;
  }

  private async request(target: string, range: Range, mostBytes: number): Promise<RangeReply> {
    const ended = new AbortController();
    let timer: ReturnType<typeof setTimeout> | undefined;
    const watch = () => {
      clearTimeout(timer);
      timer = setTimeout(() => ended.abort(new Error('the server stopped sending')), STALL_MS);
    };
    // A browser's cache would make requests for one file wait for each other.
    const common = { cache: 'no-store', signal: AbortSignal.any([ended.signal, this.closed]) } as const;
    const { offset, length } = range;
    try {
      watch();
      const headers = { Range: `bytes=${offset}-${offset + length - 1}` };
      const response = await this.origin.fetch(target, { ...common, headers });
      const { status } = response;
      if (status === 416 && offset === 0) return { fileSize: 0, pieces: [new Uint8Array(0)], ignoresRanges: false };
      if (!response.ok) throw this.origin.failureOf(response);
      this.isRedirected ||= response.redirected;
      this.first ??= response.headers;
      if (isSameVersion(this.first, response.headers) === false) throw new Changed();

      const bytes = await readBody(response, Math.max(mostBytes, length), watch);
      if (status !== 206) {
        // A server may answer so if the range covers the file.
        const wasWanted = offset === 0 && bytes !== undefined && bytes.length <= length;
        return { fileSize: bytes?.length ?? 0, pieces: bytes ? [bytes] : [], ignoresRanges: !wasWanted };
      }
      if (!response.headers.has('Content-Range'))
        throw new Refusal('the server hides Content-Range, which it must name in Access-Control-Expose-Headers');
      const [first, last = 0, fileSize = 0] = rangeOf(response) ?? [];
      if (!bytes || first !== offset) throw new Refusal('the server sent the wrong part of the file');
      if (bytes.length <= last - first) throw new Error('the reply ended early');
      return { fileSize, pieces: [bytes], ignoresRanges: false };
    } finally {
      clearTimeout(timer);
      ended.abort();
    }
  }
}

/** Parts of a model at a URL, and of the files beside it. */
export class RemoteRanges {
  private readonly closed = new AbortController();
  private origin: Origin | undefined;
  /** By location. */
  private readonly files = new Map<string, RemoteFile>();

  /** `address` is as for Origin, or a whole repository. */
  constructor(
    private readonly address: string,
    private readonly headers?: HeadersInit,
  ) {}

  async read(location: string, ranges: readonly Range[], mostBytes: number): Promise<RangeReply> {
    try {
      const file = await this.open(location);
      const replies = await Promise.all(ranges.map((range) => file.read(range, mostBytes)));
      if (location !== '') await this.confirmModel();
      const pieces = replies.flatMap((reply) => reply.pieces);
      const fileSize = replies[0]?.fileSize ?? 0;
      return replies.find((reply) => reply.ignoresRanges) ?? { fileSize, pieces, ignoresRanges: false };
    } catch (error) {
      const remedy = (error instanceof Refusal && error.remedy) || 'check the address';
      throw new WeftError('bad-model', `${messageOf(error)}; ${remedy}`);
    }
  }

  close(): void {
    this.closed.abort();
  }

  private async open(location: string): Promise<RemoteFile> {
    if (!this.origin) {
      this.origin = new Origin(isRepository(this.address) ? `${this.address}/config.json` : this.address, this.headers);
      await this.origin.pin(this.closed.signal);
    }
    const { url, listing } = this.origin;
    const { href } = location === '' ? url : location === LISTING ? listing : new URL(encodePath(location), url);
    const file = this.files.get(location) ?? new RemoteFile(this.origin, href, this.closed.signal);
    this.files.set(location, file);
    return file;
  }

  /** External data belongs to the model if that is still the one that was read. */
  private async confirmModel(): Promise<void> {
    const model = this.files.get('');
    if (!this.origin?.commit && model?.first && hasValidator(model.first))
      await model.read({ offset: 0, length: 1 }, 1);
  }
}

import { badInput, messageOf, quote, WeftError } from '../errors.js';
import { platform } from '../platform/platform.js';
import type { FileLike, SessionOptions } from '../types.js';
import { download } from './download.js';
import { Refusal } from './http.js';
import { encodePath, Origin } from './origin.js';
import { lengthOf, type Pieces } from './pieces.js';
import { type Read, ReadAhead } from './read-ahead.js';
import { blobSource, bytesSource, type Source } from './source.js';

const CONFIRMED_AT_ONCE = 6;

/** What a load has read, so that a later one can tell whether it reads the same. */
export interface Versions {
  readonly commit: string | undefined;
  /** By location. */
  readonly files: ReadonlyMap<string, string>;
}

interface OpenFile {
  readonly location: string;
  readonly label: string;
  readonly source: Source;
}

const tagOf = (value: unknown): string => Object.prototype.toString.call(value).slice(8, -1);
const isReference = (file: FileLike): file is string | URL => typeof file === 'string' || tagOf(file) === 'URL';
const isBlob = (file: FileLike): file is Blob => tagOf(file) === 'Blob' || tagOf(file) === 'File';
const normalize = (location: string): string => location.replaceAll('\\', '/').replace(/^(\.\/)+/, '');

/** Whether the file can be read again without Weft holding its bytes in memory. */
export function isDurable(file: FileLike): boolean {
  return isReference(file) || isBlob(file);
}

/** A model and its external data, opened on demand. */
export class ModelFiles {
  private readonly opened: OpenFile[] = [];
  /** By location. */
  private readonly started = new Map<string, Promise<Source>>();
  private readonly closed = new AbortController();
  // PyTorch gives each weight of a large model its own file, so they all read into one array.
  private readonly scratch = { bytes: new Uint8Array(0) };
  private readonly room = { bytes: platform.downloadBytes };
  private readonly ahead = new ReadAhead((read) => this.readNow(read));
  /** Of the model, unless it is bytes or a Blob. */
  private origin: Origin | undefined;
  /** Set while `verified` keeps the files open. */
  private hold: { readonly earlier: Versions | undefined; isCloseDue: boolean } | undefined;

  constructor(
    private readonly model: FileLike,
    private readonly externalData: NonNullable<SessionOptions['externalData']> = [],
    readonly name = isReference(model) ? String(model) : ((model as File | undefined)?.name ?? 'the model'),
    private readonly headers?: HeadersInit,
  ) {}

  /** Runs `load`, which reads the files, and fails unless they were of one version, and that of an earlier load. */
  async verified<T>(load: () => Promise<T>, earlier?: Versions): Promise<[T, Versions]> {
    const hold = { earlier, isCloseDue: false };
    this.hold = hold;
    try {
      const result = await load();
      return [result, await this.verify(earlier)];
    } finally {
      this.hold = undefined;
      if (hold.isCloseDue) this.close();
    }
  }

  /**
   * Starts downloading the model, and then the one file that the app gives beside it, before `open` asks for them. They
   * go in that order, which `verify` counts on.
   */
  start(): void {
    const isRemote = (file: FileLike) => isReference(file) && !platform.pathOf?.(platform.locate(String(file)));
    const begin = (location: string) => {
      const source = this.openSource(location);
      this.started.set(location, source);
      return source;
    };
    const beginAll = async () => {
      if (!isRemote(this.model)) return;
      await begin('');
      const [only, ...more] = this.externalData;
      const isNext = typeof only === 'object' && more.length === 0 && this.opened.length < 2;
      if (isNext && isRemote(only.data)) await begin(normalize(only.path));
    };
    // A failure reaches whoever opens the file.
    beginAll().catch(() => {});
  }

  /** Returns the file's number. The model's own location is "". */
  async open(location: string): Promise<number> {
    const known = this.opened.findIndex((file) => file.location === location);
    if (known >= 0) return known;
    const label = location === '' ? this.name : `external data ${quote(location)} of ${this.name}`;
    const started = this.opened.length < 2 ? this.started.get(normalize(location)) : undefined;
    const source = await (started ?? this.openSource(location)).catch((error) => this.fail(label, error));
    if (this.closed.signal.aborted) source.close?.();
    return this.opened.push({ location, label, source }) - 1;
  }

  size(file: number): number {
    return this.opened[file]?.source.size ?? 0;
  }

  /** The result is valid until the next read. */
  async read(read: Read): Promise<Pieces> {
    const bytes = await (this.ahead.take(read) ?? this.readNow(read));
    this.opened[read.file]?.source.done?.(read);
    return bytes;
  }

  keepOnly(reads: readonly Read[]): void {
    const byFile = this.opened.map((): Read[] => []);
    for (const read of reads) byFile[read.file]?.push(read);
    for (const [file, own] of byFile.entries()) this.opened[file]?.source.keepOnly?.(own, file < byFile.length - 1);
  }

  foresee(reads: readonly Read[]): void {
    this.ahead.foresee(reads.filter(({ file }) => this.opened[file]?.source.isDistant));
  }

  private async readNow({ file, offset, length, isUrgent }: Read): Promise<Pieces> {
    const { label = this.name, source } = this.opened[file] ?? {};
    try {
      const bytes = offset + length <= this.size(file) ? await source?.read(offset, length, isUrgent) : undefined;
      if (bytes && lengthOf(bytes) === length) return bytes;
    } catch (error) {
      this.fail(label, error);
    }
    throw new WeftError('bad-model', `${label} ends before byte ${offset + length}; download or export it again`);
  }

  close(): void {
    if (this.hold) this.hold.isCloseDue = true;
    else this.abort();
  }

  abort(): void {
    this.closed.abort();
    this.started.clear();
    this.ahead.foresee([]);
    this.scratch.bytes = new Uint8Array(0);
    for (const { source } of this.opened.splice(0)) source.close?.();
  }

  private async verify(earlier: Versions | undefined): Promise<Versions> {
    const files = new Map<string, string>();
    for (const { location, label, source } of this.opened) {
      const version = (await source.verify?.().catch((error) => this.fail(label, error))) ?? '';
      if (earlier && earlier.files.get(location) !== version) {
        const problem = `the GPU device was lost, and ${label} has changed since it was loaded`;
        throw new WeftError('device', `${problem}; create the session again`);
      }
      files.set(location, version);
    }
    // If the others are still current, the last file was served beside them.
    for (const others = earlier ? [] : this.opened.slice(0, -1); others.length > 0; ) {
      const confirm = ({ label, source }: OpenFile) => source.confirm?.().catch((error) => this.fail(label, error));
      await Promise.all(others.splice(0, CONFIRMED_AT_ONCE).map(confirm));
    }
    return { commit: this.origin?.commit, files };
  }

  private fail(label: string, error: unknown): never {
    if (error instanceof WeftError) throw error;
    const remedy = (error instanceof Refusal && error.remedy) || 'check its path or address';
    throw new WeftError('bad-model', `cannot read ${label}: ${messageOf(error)}; ${remedy}`);
  }

  private findGiven(location: string): FileLike | undefined {
    const wanted = normalize(location);
    for (const entry of this.externalData) {
      if (typeof entry !== 'string') {
        if (normalize(entry.path) === wanted) return entry.data;
      } else if (`/${normalize(entry)}`.endsWith(`/${wanted}`)) {
        return entry;
      }
    }
    return undefined;
  }

  private findBeside(location: string): [Origin, URL] {
    const wanted = normalize(location);
    const problem = `${this.name} keeps weights in ${quote(location)}`;
    const remedy = 'pass that file in the option externalData';
    const { origin } = this;
    if (!origin?.url.pathname.startsWith('/')) throw new WeftError('bad-model', `${problem}; ${remedy}`);
    const segments = wanted.split('/');
    if (segments[0] === '' || segments.includes('..') || /^[a-z]:/i.test(wanted)) {
      throw new WeftError('bad-model', `${problem}, which is outside its folder; if you trust the model, ${remedy}`);
    }
    return [origin, new URL(encodePath(wanted), origin.url)];
  }

  private openUrl(location: string, origin: Origin, url: URL): Promise<Source> {
    const needs = {
      room: this.room,
      isNamed: this.hold !== undefined,
      earlier: this.hold?.earlier?.files.get(location),
    };
    return platform.openLocal?.(url, this.scratch) ?? download(origin, url, needs, this.closed.signal);
  }

  private async openSource(location: string): Promise<Source> {
    const given = location === '' ? undefined : this.findGiven(location);
    if (location !== '' && given === undefined) return this.openUrl(location, ...this.findBeside(location));
    const file = given ?? this.model;
    if (isReference(file)) {
      const address = String(file);
      const origin = new Origin(address.startsWith('hf:') ? address : platform.locate(address).href, this.headers);
      await origin.pin(this.closed.signal, location === '' ? this.hold?.earlier?.commit : undefined);
      if (location === '') this.origin = origin;
      return this.openUrl(location, origin, origin.url);
    }
    if (isBlob(file)) return blobSource(file);
    if (ArrayBuffer.isView(file)) return bytesSource(new Uint8Array(file.buffer, file.byteOffset, file.byteLength));
    if (tagOf(file).endsWith('ArrayBuffer')) return bytesSource(new Uint8Array(file));
    throw badInput(`cannot read a model from ${tagOf(file)}; pass a path, a URL, bytes or a Blob`);
  }
}

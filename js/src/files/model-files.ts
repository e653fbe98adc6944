import { badInput, messageOf, quote, WeftError } from '../errors.js';
import { platform } from '../platform/platform.js';
import type { FileLike, SessionOptions } from '../types.js';
import { download } from './download.js';
import { blobSource, bytesSource, type Source } from './source.js';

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
  private readonly opened: { location: string; label: string; source: Source }[] = [];
  private readonly closed = new AbortController();
  // PyTorch gives each weight of a large model its own file, so they all read into one array.
  private readonly scratch = { bytes: new Uint8Array(0) };

  constructor(
    private readonly model: FileLike,
    private readonly externalData: NonNullable<SessionOptions['externalData']> = [],
    readonly name = isReference(model) ? String(model) : ((model as File | undefined)?.name ?? 'the model'),
  ) {}

  /** Returns the file's number. The model's own location is "". */
  async open(location: string): Promise<number> {
    const known = this.opened.findIndex((file) => file.location === location);
    if (known >= 0) return known;
    const file = location === '' ? this.model : this.findExternal(location);
    const label = location === '' ? this.name : `external data ${quote(location)} of ${this.name}`;
    const source = await this.openSource(file).catch((error) => this.fail(label, error));
    if (this.closed.signal.aborted) source.close?.();
    return this.opened.push({ location, label, source }) - 1;
  }

  size(file: number): number {
    return this.opened[file]?.source.size ?? 0;
  }

  /** The result is valid until the next read. */
  async read(file: number, offset: number, length: number): Promise<Uint8Array> {
    const { label = this.name, source } = this.opened[file] ?? {};
    try {
      const bytes = offset + length <= this.size(file) ? await source?.read(offset, length) : undefined;
      if (bytes?.length === length) return bytes;
    } catch (error) {
      this.fail(label, error);
    }
    throw new WeftError('bad-model', `${label} ends before byte ${offset + length}; download or export it again`);
  }

  close(): void {
    this.closed.abort();
    this.scratch.bytes = new Uint8Array(0);
    for (const { source } of this.opened.splice(0)) source.close?.();
  }

  private fail(label: string, error: unknown): never {
    if (error instanceof WeftError) throw error;
    throw new WeftError('bad-model', `cannot read ${label}: ${messageOf(error)}; check its path or address`);
  }

  private findExternal(location: string): FileLike {
    const wanted = normalize(location);
    for (const entry of this.externalData) {
      if (typeof entry !== 'string') {
        if (normalize(entry.path) === wanted) return entry.data;
      } else if (`/${normalize(entry)}`.endsWith(`/${wanted}`)) {
        return entry;
      }
    }
    const problem = `${this.name} keeps weights in ${quote(location)}`;
    const remedy = 'pass that file in the option externalData';
    const base = isReference(this.model) ? platform.locate(String(this.model)) : undefined;
    if (!base?.pathname.startsWith('/')) throw new WeftError('bad-model', `${problem}; ${remedy}`);
    const segments = wanted.split('/');
    if (segments[0] === '' || segments.includes('..') || /^[a-z]:/i.test(wanted)) {
      throw new WeftError('bad-model', `${problem}, which is outside its folder; if you trust the model, ${remedy}`);
    }
    return new URL(segments.map(encodeURIComponent).join('/'), base);
  }

  private async openSource(file: FileLike): Promise<Source> {
    if (isReference(file)) {
      const url = platform.locate(String(file));
      return platform.openLocal?.(url, this.scratch) ?? download(url, this.closed.signal);
    }
    if (isBlob(file)) return blobSource(file);
    if (ArrayBuffer.isView(file)) return bytesSource(new Uint8Array(file.buffer, file.byteOffset, file.byteLength));
    if (tagOf(file).endsWith('ArrayBuffer')) return bytesSource(new Uint8Array(file));
    throw badInput(`cannot read a model from ${tagOf(file)}; pass a path, a URL, bytes or a Blob`);
  }
}

import { isDurable } from '../files/model-files.js';
import type { FileLike, SessionOptions } from '../types.js';

/** A model of up to this size is compared whole. Of a larger one, so many bytes are, evenly spread. */
const MAX_SAMPLES = 1 << 21;

function fingerprint(file: FileLike): number {
  const { buffer = file as ArrayBufferLike, byteOffset = 0, byteLength } = file as Partial<Uint8Array>;
  if (!byteLength) return 0;
  const bytes = new Uint8Array(buffer, byteOffset, byteLength);
  const step = Math.ceil(byteLength / MAX_SAMPLES) | 1;
  let hash = byteLength;
  for (let at = 0; at < byteLength; at += step) hash = Math.imul(hash ^ (bytes[at] as number), 0x01000193);
  return hash;
}

const copy = (file: FileLike): FileLike => {
  if (isDurable(file)) return file;
  const { buffer = file as ArrayBufferLike, byteOffset = 0, byteLength } = file as Partial<Uint8Array>;
  return new Uint8Array(buffer, byteOffset, byteLength).slice();
};

/**
 * What a session was made from, for ONNX Runtime to load later. Copying every model would double the memory of a load,
 * so this holds the app's own bytes, and notices if the app has put them to another use.
 */
export class HeldFiles {
  readonly options: SessionOptions;
  private readonly bytes: FileLike[];
  private readonly fingerprints: number[];

  constructor(
    private readonly model: FileLike,
    { signal: _signal, onProgress: _onProgress, ...options }: SessionOptions,
  ) {
    this.options = options;
    const external = (options.externalData ?? []).map((entry) => (typeof entry === 'string' ? entry : entry.data));
    this.bytes = [model, ...external].filter((file) => !isDurable(file));
    this.fingerprints = this.bytes.map(fingerprint);
  }

  get holdsBytes(): boolean {
    return this.bytes.length > 0;
  }

  /** The arguments of `create`, with bytes of their own, unless they have changed. */
  take(): [FileLike, SessionOptions] | undefined {
    if (this.bytes.some((file, i) => fingerprint(file) !== this.fingerprints[i])) return undefined;
    const externalData = (this.options.externalData ?? []).map((entry) =>
      typeof entry === 'string' ? entry : { path: entry.path, data: copy(entry.data) },
    );
    return [copy(this.model), { ...this.options, externalData }];
  }
}

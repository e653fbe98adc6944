// A model's files in the forms that ONNX Runtime takes, which are fewer than Weft's.
import { ModelFiles, type Versions } from '../files/model-files.js';
import { joined } from '../files/pieces.js';
import { platform } from '../platform/platform.js';
import type { FileLike, SessionOptions } from '../types.js';

export interface OrtFiles {
  model: string | Uint8Array;
  externalData: { path: string; data: Uint8Array }[];
}

/** The path of a model on this machine, which ONNX Runtime's native build reads by itself. */
export function localPath(model: FileLike): string | undefined {
  const isReference = (typeof model === 'string' && !model.startsWith('hf:')) || model instanceof URL;
  return isReference ? platform.pathOf?.(platform.locate(String(model))) : undefined;
}

export interface Wanted {
  /** Stands in for the model's bytes. */
  path?: string | undefined;
  external: readonly string[];
  /** Of the files that Weft loaded, if it did. */
  earlier: Versions | undefined;
}

export async function readFiles(model: FileLike, options: SessionOptions, wanted: Wanted): Promise<OrtFiles> {
  const files = new ModelFiles(model, options.externalData, undefined, options.headers);
  const read = async (location: string) => {
    const file = await files.open(location);
    const bytes = joined(await files.read({ file, offset: 0, length: files.size(file) }));
    // Local files are all read into one array.
    return platform.openLocal && (location !== '' || localPath(model)) ? bytes.slice() : bytes;
  };
  const readAll = async () => {
    await files.open('');
    const result: OrtFiles = { model: wanted.path ?? (await read('')), externalData: [] };
    for (const path of wanted.external) result.externalData.push({ path, data: await read(path) });
    return result;
  };
  const abort = () => files.abort();
  options.signal?.addEventListener('abort', abort);
  try {
    return (await files.verified(readAll, wanted.earlier))[0];
  } finally {
    options.signal?.removeEventListener('abort', abort);
    abort();
  }
}

/** How protobuf spells the key "location" of a tensor's external data, up to the length of its value. */
const LOCATION_KEY = Uint8Array.from('\n\blocation\x12', (letter) => letter.charCodeAt(0));

/** The external files that a model names. */
export function externalLocations(model: Uint8Array): string[] {
  const found = new Set<string>();
  const decoder = new TextDecoder();
  for (let at = model.indexOf(0x0a); at >= 0; at = model.indexOf(0x0a, at + 1)) {
    if (!LOCATION_KEY.every((byte, i) => model[at + i] === byte)) continue;
    let start = at + LOCATION_KEY.length;
    let length = model[start++] ?? 0;
    if (length >= 0x80) length = (length & 0x7f) | ((model[start++] ?? 0) << 7);
    found.add(decoder.decode(model.slice(start, start + length)));
  }
  return [...found];
}

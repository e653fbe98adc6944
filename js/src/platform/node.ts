import { readSync } from 'node:fs';
import { open, readFile } from 'node:fs/promises';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { Refusal } from '../files/http.js';
import type { Source } from '../files/source.js';
import * as dawn from './dawn.js';
import * as navigator from './navigator.js';
import { loadOnnxRuntime } from './node-ort.js';
import { records } from './node-records.js';
import type { Platform } from './platform.js';

// Reading this much takes about as long as a trip through Node's thread pool.
const MAX_BLOCKING_READ = 256 << 10;

async function openFile(url: URL, scratch: { bytes: Uint8Array }): Promise<Source> {
  // Node's message ends with the path, which the caller names itself.
  const file = await open(url).catch((error: Error) => {
    throw new Error(error.message.replace(/, open '.*$/s, ''));
  });
  const stats = await file.stat({ bigint: true });
  if (!stats.isFile()) {
    await file.close();
    throw new Error('it is not a file');
  }
  return {
    size: Number(stats.size),
    read(offset, length) {
      if (scratch.bytes.length < length) scratch.bytes = new Uint8Array(length);
      const piece = scratch.bytes;
      if (length <= MAX_BLOCKING_READ) return [piece.subarray(0, readSync(file.fd, piece, 0, length, offset))];
      return file.read(piece, 0, length, offset).then(({ buffer, bytesRead }) => [buffer.subarray(0, bytesRead)]);
    },
    async verify() {
      const { size, mtimeNs } = await file.stat({ bigint: true });
      if (size !== stats.size || mtimeNs !== stats.mtimeNs)
        throw new Refusal('it changed while it was read', 'try again');
      // Unlike the time of modification, that of change cannot be set back.
      return [stats.ino, size, mtimeNs, stats.ctimeNs].join();
    },
    close: () => void file.close().catch(() => {}),
  };
}

// Electron's renderers and Deno have WebGPU of their own.
const webgpu = () => (navigator.navigatorGpu() ? navigator : dawn);

export const node: Platform = {
  noAdapterRemedy:
    "install the GPU's driver (on Linux, its Vulkan driver and the Vulkan loader), or without a GPU a recent " +
    "version of Mesa's lavapipe",
  records,
  // Node's Blobs are in memory too.
  downloadBytes: Number.POSITIVE_INFINITY,
  loadWasm: () => readFile(new URL('./weft.wasm', import.meta.url)),
  loadOnnxRuntime,
  variable: (name) => process.env[name],
  locate: (reference) => (/^(https?|file|blob|data):/i.test(reference) ? new URL(reference) : pathToFileURL(reference)),
  pathOf: (url) => (url.protocol === 'file:' ? fileURLToPath(url) : undefined),
  openLocal: (url, scratch) => (url.protocol === 'file:' ? openFile(url, scratch) : undefined),
  requestAdapter: (options, name) => webgpu().requestAdapter(options, name),
  listAdapters: () => webgpu().listAdapters(),
};

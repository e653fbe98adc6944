import type * as Ort from 'onnxruntime-common';
import { env } from '../env.js';
import { type Assets, ortAssetsIn } from './assets.js';
import { listAdapters, requestAdapter } from './navigator.js';
import type { Platform, Records } from './platform.js';

const locate = (reference: string): URL => new URL(reference, globalThis.location?.href);

/** The Cache API is the one simple store that workers have too. Its keys look like URLs, and are never fetched. */
const CACHE = 'weft-tuning';
const keyOf = (name: string) => `https://weft.invalid/${name}`;
const records: Records = {
  load: async (name) => (await caches.match(keyOf(name), { cacheName: CACHE }))?.text() ?? '',
  save: async (name, text) => (await caches.open(CACHE)).put(keyOf(name), new Response(text)),
};

/** Only Chromium tells. */
const gibibytesOfMemory = () => (globalThis.navigator as { deviceMemory?: number } | undefined)?.deviceMemory ?? 0;

export const web = (findAssets: () => Assets | Promise<Assets>): Platform => ({
  noAdapterRemedy: 'use a browser with WebGPU turned on, on a page served over HTTPS or from localhost',
  records,
  // On such a computer, Chromium keeps as much of its Blobs in memory.
  downloadBytes: gibibytesOfMemory() >= 8 ? 2 ** 31 : 2 ** 27,
  loadWasm: async () => fetch((await findAssets()).weftWasm),
  async loadOnnxRuntime() {
    const { ortFolder } = env.weft;
    const { script, glue, wasm } = ortFolder ? ortAssetsIn(locate(String(ortFolder))) : (await findAssets()).ort;
    const ort: typeof Ort = await import(/* webpackIgnore: true */ /* @vite-ignore */ locate(String(script)).href);
    ort.env.wasm.wasmPaths = { mjs: locate(String(glue)).href, wasm: locate(String(wasm)).href };
    return { ort, isNative: false };
  },
  locate,
  requestAdapter,
  listAdapters,
});

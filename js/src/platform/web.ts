import { listAdapters, requestAdapter } from './navigator.js';
import type { Platform } from './platform.js';

export const web: Platform = {
  noAdapterRemedy:
    'use a browser with WebGPU turned on, on a page served over HTTPS or from localhost, or fall back to ' +
    "ONNX Runtime's wasm build when devices() is empty",
  // Bundlers recognise this very expression, and copy the file.
  loadWasm: () => fetch(new URL('./weft.wasm', import.meta.url)),
  locate: (reference) => new URL(reference, globalThis.location?.href),
  requestAdapter,
  listAdapters,
};

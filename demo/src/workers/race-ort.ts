// This is the real ONNX Runtime, under the name by which Weft's package depends on it.
import wasm from 'weft-ort-web/ort-wasm-simd-threaded.asyncify.wasm?url';
import { enter, type Runtime } from './contestant.js';

enter(async () => {
  const ort = await import('weft-ort-web/webgpu');
  ort.env.wasm.wasmBinary = await (await fetch(wasm)).arrayBuffer();
  return [ort as unknown as Runtime, ort.env.versions.common];
});

import type * as Ort from 'onnxruntime-common';
import { warnOnce } from '../warnings.js';
import type { OnnxRuntime } from './platform.js';

// `require` works under Jest, and the tools that gather a server's files can follow it.
// An app's own copy comes first, since a process cannot load two.
const NATIVE_BUILDS = [() => require('onnxruntime-node'), () => require('weft-ort-node')];

/** The app's overrides may have put Weft under any of these names. */
function realOrt(module: typeof Ort): typeof Ort {
  if ('weft' in module.env.versions) throw new Error("the app's overrides leave it out");
  return module;
}

export async function loadOnnxRuntime(): Promise<OnnxRuntime> {
  process.env.ORT_DISABLE_TELEMETRY ??= '1';
  for (const load of NATIVE_BUILDS) {
    try {
      return { ort: realOrt(load()), isNative: true };
    } catch {
      // npm silently drops the package if its install script cannot download CUDA's files, and musl cannot load it.
    }
  }
  const ort = realOrt(require('weft-ort-web'));
  const remedy = 'to get that, install the optional dependencies with ONNXRUNTIME_NODE_INSTALL=skip';
  warnOnce(`ONNX Runtime's wasm build stands in for its faster native one, which is missing; ${remedy}`);
  return { ort, isNative: false };
}

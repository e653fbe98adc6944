import { type Env as OrtEnv, env as ortEnv } from 'onnxruntime-common';
import { lendAdapter, lendDevice } from './devices.js';
import type { HandOver } from './types.js';

export interface Env {
  /** At 'error', the only warning is that of a hand-over. At 'fatal' there is none. */
  logLevel?: 'verbose' | 'info' | 'warning' | 'error' | 'fatal';
  debug?: boolean;
  /** `web` must stay undefined, or transformers.js downloads ONNX Runtime's wasm. */
  readonly versions: { readonly weft: string; readonly common: string; readonly web?: undefined };
  /** For ONNX Runtime's wasm build, should it take over. `wasmPaths` and `wasmBinary` are ignored. */
  readonly wasm: Record<string, unknown>;
  readonly webgl: Record<string, unknown>;
  readonly webgpu: {
    powerPreference?: GPUPowerPreference;
    /** The adapter of the shared device, once there is one. Assign the app's own before that. */
    adapter: GPUAdapter | undefined;
    /** The device that sessions share. Await it, which opens it if need be, or assign the app's own. */
    get device(): GPUDevice & Promise<GPUDevice>;
    set device(device: GPUDevice | undefined);
    profiling: OrtEnv.WebGpuFlags['profiling'];
    [ignored: string]: unknown;
  };
  readonly weft: {
    /** 'never' keeps every session on Weft. */
    handOver?: HandOver;
    /** The URL or the bytes of weft.wasm, for when it is not beside the script. */
    wasm?: string | URL | BufferSource;
    /** The URL of a copy of weft-ort-web/dist/, with its final slash, for when a page cannot find that by itself. */
    ortFolder?: string | URL;
    /** @internal How long a download may bring nothing. For tests. */
    stallMs?: number;
  };
  [ignored: string]: unknown;
}

declare const WEFT_VERSION: string;

/** What the app assigned to `env.webgpu.device` and `env.webgpu.adapter`. */
export let appDevice: GPUDevice | undefined;
export let appAdapter: GPUAdapter | undefined;

// Not enumerable, since copying or printing the settings must not open a device.
const accessors: PropertyDescriptorMap = {
  device: {
    get: () => appDevice ?? lendDevice(env.weft.wasm, { powerPreference: env.webgpu.powerPreference, appAdapter }),
    set(device) {
      appDevice = device;
    },
  },
  adapter: {
    get: () => appAdapter ?? lendAdapter(),
    set(adapter) {
      appAdapter = adapter;
    },
  },
};

export const env: Env = {
  logLevel: 'warning',
  versions: { weft: WEFT_VERSION, common: ortEnv.versions.common },
  wasm: {},
  webgl: {},
  webgpu: Object.defineProperties({ profiling: {} }, accessors) as Env['webgpu'],
  weft: {},
};

import { sharedDevice } from './devices.js';

export interface Env {
  /** At 'error' or 'fatal', warnings are not printed. */
  logLevel?: 'verbose' | 'info' | 'warning' | 'error' | 'fatal';
  debug?: boolean;
  /** `web` must stay undefined, or transformers.js downloads ONNX Runtime's wasm. */
  readonly versions: { readonly weft: string; readonly web?: undefined };
  /** ONNX Runtime's settings for its other backends. Weft reads none of them. */
  readonly wasm: Record<string, unknown>;
  readonly webgl: Record<string, unknown>;
  readonly webgpu: {
    powerPreference?: GPUPowerPreference;
    /** The device that sessions share, once one exists. Assign the app's own before creating them. */
    device: GPUDevice | undefined;
    [ignored: string]: unknown;
  };
  readonly weft: {
    /** The URL or the bytes of weft.wasm, for when it is not beside the script. */
    wasm?: string | URL | BufferSource;
    /** @internal How long a download may bring nothing. For tests. */
    stallMs?: number;
  };
}

declare const WEFT_VERSION: string;

/** What the app assigned to `env.webgpu.device`. */
export let appDevice: GPUDevice | undefined;

export const env: Env = {
  logLevel: 'warning',
  versions: { weft: WEFT_VERSION },
  wasm: {},
  webgl: {},
  webgpu: {
    get device() {
      return appDevice ?? sharedDevice();
    },
    set device(device) {
      appDevice = device;
    },
  },
  weft: {},
};

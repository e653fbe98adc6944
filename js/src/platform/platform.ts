import type * as Ort from 'onnxruntime-common';
import type { Source } from '../files/source.js';
import type { CompileOrder } from '../gpu/pipelines.js';

/** What differs between Node and browsers. */
export interface Platform {
  /** Completes "no WebGPU adapter was found; ...". */
  readonly noAdapterRemedy: string;
  readonly records: Records;
  /** How much of a model's download may wait in memory. The rest waits in Blobs, which takes three times as long. */
  readonly downloadBytes: number;
  loadWasm(): Promise<Response | BufferSource>;
  loadOnnxRuntime(): Promise<OnnxRuntime>;
  /** Of the process's environment. */
  variable?(name: string): string | undefined;
  /** Turns a path or a relative address into a URL. */
  locate(reference: string): URL;
  /** The reverse, for a file on this machine. */
  pathOf?(url: URL): string | undefined;
  /** Opens what fetch cannot. */
  openLocal?(url: URL, scratch: { bytes: Uint8Array }): Promise<Source> | undefined;
  /** Without a name, the best adapter for the preference. */
  requestAdapter(options: GPURequestAdapterOptions, name?: string): Promise<Adapter | undefined>;
  listAdapters(): Promise<Adapter[]>;
}

/** Text that outlasts the process or the page. */
export interface Records {
  load(name: string): Promise<string>;
  save(name: string, text: string): Promise<void>;
}

export interface OnnxRuntime {
  readonly ort: typeof Ort;
  /** Otherwise it is the wasm build. */
  readonly isNative: boolean;
}

export interface Adapter {
  readonly handle: GPUAdapter;
  readonly name: string;
  readonly backend: string;
  readonly hiddenFeatures?: readonly string[];
  /** Hears of each device that Weft opens. */
  onOpened?(device: GPUDevice): void;
  compileOrder?(device: GPUDevice, descriptor: GPUDeviceDescriptor, isSoftware: boolean): CompileOrder;
}

/** Set by the entry point. */
export let platform: Platform;

export function usePlatform(chosen: Platform): void {
  platform = chosen;
}

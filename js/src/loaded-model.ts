import { Call, type Caller } from './core/call.js';
import { type Pointer, setOptions } from './core/exports.js';
import { acquireDevice } from './devices.js';
import { appAdapter, appDevice, env } from './env.js';
import { badInput, quote, wholeNumber } from './errors.js';
import { ModelFiles, type Versions } from './files/model-files.js';
import type { DeviceRequest } from './gpu/open.js';
import { newCaller } from './gpu-tensor.js';
import type { FileLike, SessionOptions, ValueMetadata } from './types.js';
import { isLogged } from './warnings.js';

/** A session of the core's, on one device. */
export interface LoadedModel {
  readonly caller: Caller;
  readonly session: Pointer;
  readonly inputs: readonly ValueMetadata[];
  readonly outputs: readonly ValueMetadata[];
  readonly versions?: Versions;
}

export function ownDevice({ executionProviders = [] }: SessionOptions): GPUDevice | undefined {
  const given = executionProviders.map((provider) => Object(provider).device as GPUDevice | undefined);
  return given.find((device) => device?.queue) ?? appDevice;
}

export function deviceRequest({ weft = {} }: Pick<SessionOptions, 'weft'>): DeviceRequest {
  const { powerPreference } = env.webgpu;
  return { adapter: weft.adapter, appAdapter, defaultLimits: weft.limits === 'default', powerPreference };
}

function dimensionOverrides({ freeDimensionOverrides = {} }: SessionOptions): [string, number][] {
  const overrides = Object.entries(freeDimensionOverrides);
  for (const [name, size] of overrides) {
    if (!Number.isSafeInteger(size) || size < 0) {
      throw badInput(`freeDimensionOverrides gives ${quote(name)} the size ${size}; use a whole number, 0 or more`);
    }
  }
  return overrides;
}

// These are apart from loadModel so that the closures which outlive it do not hold the model's bytes.
function warner(quiet: boolean) {
  return (text: string) => void (quiet || console.warn(`weft: ${text}`));
}

function reporter(onProgress: SessionOptions['onProgress']) {
  // The app's code must not run while the core is on the stack.
  return (loaded: number, total: number) => onProgress && queueMicrotask(() => onProgress({ loaded, total }));
}

/** A model that is loaded again must have the `earlier` versions of its files. */
export async function loadModel(model: FileLike, options: SessionOptions, earlier?: Versions): Promise<LoadedModel> {
  const { signal, weft = {} } = options;
  const overrides = dimensionOverrides(options);
  const budget =
    options.memoryBudget === undefined
      ? (weft.memoryBudget ?? 0)
      : wholeNumber('memoryBudget', options.memoryBudget, Number.MAX_SAFE_INTEGER);
  const files = new ModelFiles(model, options.externalData, undefined, options.headers);
  let made: Pick<LoadedModel, 'caller' | 'session'> | undefined;

  const load = async () => {
    // A browser takes a third of a second to open its GPU.
    files.start();
    const device = await acquireDevice(env.weft.wasm, deviceRequest(options), ownDevice(options));
    if (device.gpu.lost) throw device.gpu.lost;
    signal?.throwIfAborted();

    const { core } = device;
    const { wasm, heap } = core;
    const quiet = !isLogged('warning', options);
    const caller = { ...newCaller(device), onWarning: warner(quiet), onProgress: reporter(options.onProgress) };
    const call = new Call(caller);
    for (const [name, size] of overrides) wasm.weft_call_fix_dimension(call.pointer, heap.text(name), BigInt(size));
    setOptions(wasm, call.pointer, {
      memoryBudget: budget,
      fuse: weft.fuse ?? true,
      allowHost: !options.executionProviders?.length,
      f16Products: options.f16Products === true,
      repeatable: options.repeatable === true,
    });
    const session = wasm.weft_session_new();
    made = { caller, session };
    await call.perform(() => {
      const source = wasm.weft_js_model_new(false, core.files.add(files), heap.text(files.name));
      wasm.weft_session_load(call.pointer, session, device.handle, source);
      wasm.weft_model_free(source);
    }, signal);
    return { caller, session, ...JSON.parse(heap.readText(wasm.weft_js_session_values(session))) };
  };

  signal?.throwIfAborted();
  const stopDownloads = () => files.abort();
  signal?.addEventListener('abort', stopDownloads);
  try {
    const [loaded, versions] = await files.verified(load, earlier);
    return { ...loaded, versions };
  } catch (error) {
    files.abort();
    if (made) unloadModel(made);
    throw error;
  } finally {
    signal?.removeEventListener('abort', stopDownloads);
  }
}

export function unloadModel({ caller, session }: Pick<LoadedModel, 'caller' | 'session'>): void {
  const { core } = caller.device;
  if (!core.crashed) core.wasm.weft_session_free(session);
}

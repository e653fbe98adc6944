// The one core of this JavaScript realm, and the devices that its sessions share.
import type { Core } from './core/core.js';
import { loadCore } from './core/load.js';
import { isSoftware } from './gpu/capabilities.js';
import { borrowDevice, type DeviceRequest, findAdapter, type OpenDevice, offeredBy, openAdapter } from './gpu/open.js';
import { type Adapter, platform } from './platform/platform.js';
import type { DeviceDescription } from './types.js';

/** Shares the making of a value between callers, and makes it anew if it failed or has gone bad. */
class Lazy<T> {
  private pending: Promise<T> | undefined;
  value: T | undefined;

  constructor(private readonly isUsable: (value: T) => boolean) {}

  async get(make: () => Promise<T>): Promise<T> {
    if (this.value !== undefined && this.isUsable(this.value)) return this.value;
    this.pending ??= make()
      .then((value) => {
        this.value = value;
        return value;
      })
      .finally(() => {
        this.pending = undefined;
      });
    return this.pending;
  }
}

const core = new Lazy<Core>(({ crashed }) => !crashed);
const found = new Map<string, Lazy<Adapter>>();
/** An adapter gives only one device. */
const spent = new WeakSet<GPUAdapter>();
const opened = new Map<string, Lazy<OpenDevice>>();
const borrowed = new WeakMap<GPUDevice, OpenDevice>();
let latest: OpenDevice | undefined;
let latestAdapter: Adapter | undefined;

const keyOf = ({ adapter, defaultLimits = false }: DeviceRequest): string => JSON.stringify([adapter, defaultLimits]);

/** The adapter that the shared device has, or would have. */
export function sharedAdapter(request: DeviceRequest): Promise<Adapter> {
  if (request.appAdapter) return findAdapter(request);
  const lazy = found.get(keyOf(request)) ?? new Lazy<Adapter>(() => true);
  found.set(keyOf(request), lazy);
  return lazy.get(() => findAdapter(request));
}

async function openDevice(loaded: Core, request: DeviceRequest): Promise<OpenDevice> {
  const known = await sharedAdapter(request);
  const adapter = spent.has(known.handle) ? await findAdapter({ ...request, appAdapter: undefined }) : known;
  spent.add(adapter.handle);
  latestAdapter = adapter;
  return openAdapter(loaded, adapter, request.defaultLimits);
}

export function acquireCore(wasm: Parameters<typeof loadCore>[0]): Promise<Core> {
  return core.get(() => loadCore(wasm));
}

export async function acquireDevice(
  wasm: Parameters<typeof loadCore>[0],
  request: DeviceRequest,
  appDevice: GPUDevice | undefined,
): Promise<OpenDevice> {
  // A machine with no use for weft.wasm does not load it.
  if (!appDevice) await sharedAdapter(request);
  const loaded = await acquireCore(wasm);
  if (appDevice) {
    const known = borrowed.get(appDevice);
    const device = known?.core === loaded ? known : borrowDevice(loaded, appDevice);
    borrowed.set(appDevice, device);
    return device;
  }
  const key = keyOf(request);
  const lazy = opened.get(key) ?? new Lazy<OpenDevice>(({ core, gpu }) => !core.crashed && !gpu.lost);
  opened.set(key, lazy);
  latest = await lazy.get(() => openDevice(loaded, request));
  // The app may hand this very device back as its own.
  borrowed.set(latest.gpu.device, latest);
  return latest;
}

export function latestDevice(): OpenDevice | undefined {
  return latest;
}

/**
 * ONNX Runtime documents `env.webgpu.device` as a promise, but gives the device itself once it has one, and apps count
 * on either. So the device gets a `then`, which hides while a promise is resolved with it.
 */
function makeThenable(device: GPUDevice): void {
  let isHidden = false;
  const then = (use?: (device: GPUDevice) => unknown) =>
    Promise.resolve().then(() => {
      isHidden = true;
      try {
        return use ? use(device) : device;
      } finally {
        isHidden = false;
      }
    });
  Object.defineProperty(device, 'then', { get: () => (isHidden ? undefined : then) });
}

function lend({ gpu }: OpenDevice): GPUDevice {
  gpu.sharedWithApp = true;
  if (!('then' in gpu.device)) makeThenable(gpu.device);
  return gpu.device;
}

/** Lends the app the device of the latest session, or else promises it a new one. */
export function lendDevice(
  wasm: Parameters<typeof loadCore>[0],
  request: DeviceRequest,
): GPUDevice | Promise<GPUDevice> {
  if (latest && !latest.gpu.lost) return lend(latest);
  const opening = acquireDevice(wasm, request, undefined).then(lend);
  // An app may only be looking.
  opening.catch(() => {});
  return opening;
}

export function lendAdapter(): GPUAdapter | undefined {
  return latestAdapter?.handle;
}

/** The adapters that Weft can use. With none, the list is empty. */
export async function devices(): Promise<DeviceDescription[]> {
  return (await platform.listAdapters()).map(offeredBy).map((capabilities) => {
    const { name, info, features, limits } = capabilities;
    return { name, vendor: info.vendor, software: isSoftware(capabilities), features, limits };
  });
}

// The one core of this JavaScript realm, and the devices that its sessions share.
import type { Core } from './core/core.js';
import { loadCore } from './core/load.js';
import { isSoftware } from './gpu/capabilities.js';
import { borrowDevice, type DeviceRequest, type OpenDevice, offeredBy, openDevice } from './gpu/open.js';
import { platform } from './platform/platform.js';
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
const opened = new Map<string, Lazy<OpenDevice>>();
const borrowed = new WeakMap<GPUDevice, OpenDevice>();
let latest: OpenDevice | undefined;

export function acquireCore(wasm: Parameters<typeof loadCore>[0]): Promise<Core> {
  return core.get(() => loadCore(wasm));
}

export async function acquireDevice(
  wasm: Parameters<typeof loadCore>[0],
  request: DeviceRequest,
  appDevice: GPUDevice | undefined,
): Promise<OpenDevice> {
  const loaded = await acquireCore(wasm);
  if (appDevice) {
    const known = borrowed.get(appDevice);
    const device = known?.core === loaded ? known : borrowDevice(loaded, appDevice);
    borrowed.set(appDevice, device);
    return device;
  }
  const key = JSON.stringify([request.adapter, request.defaultLimits]);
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

/** Lends the app the device of the latest session. */
export function sharedDevice(): GPUDevice | undefined {
  if (latest) latest.gpu.sharedWithApp = true;
  return latest?.gpu.device;
}

/** The adapters that Weft can use. With none, the list is empty. */
export async function devices(): Promise<DeviceDescription[]> {
  return (await platform.listAdapters()).map(offeredBy).map((capabilities) => {
    const { name, info, features, limits } = capabilities;
    return { name, vendor: info.vendor, software: isSoftware(capabilities), features, limits };
  });
}

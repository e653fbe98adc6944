import type { Core } from '../core/core.js';
import type { Pointer } from '../core/exports.js';
import { asWeftError, quote, WeftError } from '../errors.js';
import { adapterName } from '../platform/navigator.js';
import { type Adapter, platform } from '../platform/platform.js';
import { type Capabilities, capabilitiesOf, isSoftware, newDeviceInfo } from './capabilities.js';
import { Gpu } from './gpu.js';

export interface DeviceRequest {
  adapter?: string | undefined;
  appAdapter?: GPUAdapter | undefined;
  powerPreference?: GPUPowerPreference | undefined;
  /** WebGPU's default limits and no optional feature, rather than all that the adapter has. */
  defaultLimits?: boolean;
}

/** A device as JavaScript and the core know it. The core's handle is freed once the device is lost. */
export interface OpenDevice {
  readonly core: Core;
  readonly gpu: Gpu;
  readonly handle: Pointer;
}

function register(core: Core, gpu: Gpu, capabilities: Capabilities): OpenDevice {
  const handle = core.wasm.weft_js_device_new(core.gpus.add(gpu), newDeviceInfo(core, capabilities));
  gpu.device.lost.then(({ reason }) => {
    if (reason !== 'destroyed') core.wasm.weft_js_device_note_loss(handle);
    core.wasm.weft_device_free(handle);
  });
  return { core, gpu, handle };
}

export function offeredBy(adapter: Adapter): Capabilities {
  return capabilitiesOf(adapter, adapter.handle.info, adapter.handle);
}

export async function openAdapter(core: Core, adapter: Adapter, defaultLimits = false): Promise<OpenDevice> {
  const offered = offeredBy(adapter);
  const { features, limits, info } = offered;
  const descriptor = defaultLimits ? {} : { requiredFeatures: features as GPUFeatureName[], requiredLimits: limits };
  const device = await adapter.handle
    .requestDevice(descriptor)
    .catch((error) => Promise.reject(asWeftError(error, 'device', `cannot open ${adapter.name}`)));
  adapter.onOpened?.(device);
  const gpu = new Gpu(device, false, adapter.compileOrder?.(device, descriptor, isSoftware(offered)));
  return register(core, gpu, capabilitiesOf(adapter, info, device));
}

export async function findAdapter(request: DeviceRequest): Promise<Adapter> {
  const { powerPreference = 'high-performance', appAdapter } = request;
  if (appAdapter) return { handle: appAdapter, name: adapterName(appAdapter.info), backend: 'webgpu' };
  const adapter = await platform.requestAdapter({ powerPreference }, request.adapter);
  if (adapter) return adapter;
  const which = request.adapter === undefined ? '' : ` named ${quote(request.adapter)}`;
  throw new WeftError('device', `no WebGPU adapter${which} was found; ${platform.noAdapterRemedy}`);
}

export function borrowDevice(core: Core, device: GPUDevice): OpenDevice {
  const adapter = { name: adapterName(device.adapterInfo), backend: 'webgpu' };
  return register(core, new Gpu(device, true), capabilitiesOf(adapter, device.adapterInfo, device));
}

import { availableParallelism } from 'node:os';
import { messageOf, WeftError } from '../errors.js';
import { SUBGROUP_MATRIX } from '../gpu/capabilities.js';
import { COPY_SRC } from '../gpu/flags.js';
import { CompileQueue } from './compile-queue.js';
import { adapterName } from './navigator.js';
import type { Adapter } from './platform.js';

const FEATURE_TOGGLES = ['allow_unsafe_apis', 'vulkan_enable_f16_on_nvidia', 'use_vulkan_memory_model', 'use_dxc'];
// A web page cannot set these. skip_validation is not among them: with it, a faulty shader aborts the process.
const SPEED_TOGGLES = [
  'disable_robustness',
  'disable_polyfills_on_integer_div_and_mod',
  // Without the zeroing, Metal's compiler can make workgroupUniformLoad differ between invocations, which hangs the GPU.
  ...(process.platform === 'darwin' ? [] : ['disable_workgroup_init']),
];
// Each takes 15 to 50 MB of host memory, and with more, this thread is what the load waits for.
const MAX_SPARE_DEVICES = 2;

const browserLike = (): boolean => process.env.WEFT_BROWSER_LIKE === '1';

// Node crashes once an instance is collected, so they live as long as the process.
const shared = globalThis as unknown as Record<symbol, Map<string, GPU> | undefined>;
const INSTANCES = Symbol.for('weft-onnx.dawn');

async function instance(selection: readonly string[]): Promise<GPU> {
  const dawn = await import('webgpu').catch((error) => {
    throw new WeftError('device', `cannot load Dawn: ${messageOf(error)}; reinstall the npm package "webgpu"`);
  });
  // The app's overrides may have put Weft under that name.
  if (!dawn.create)
    throw new WeftError('device', 'cannot load Dawn: an override leaves out the npm package "webgpu"; remove it');
  const flags = [
    `enable-dawn-features=${[...FEATURE_TOGGLES, ...(browserLike() ? [] : SPEED_TOGGLES)].join()}`,
    'disable-dawn-features=timestamp_quantization',
    ...selection,
  ];
  shared[INSTANCES] ??= new Map();
  const gpu = shared[INSTANCES].get(flags.join()) ?? dawn.create(flags);
  shared[INSTANCES].set(flags.join(), gpu);
  return gpu;
}

const openDevices = new Set<GPUDevice>();

function destroyDevices(): void {
  for (const device of openDevices) device.destroy();
}

/** If the process exits while Dawn's threads compile a shader, it crashes. Destroying a device waits for them. */
function onOpened(device: GPUDevice): GPUDevice {
  if (openDevices.size === 0) process.on('exit', destroyDevices);
  openDevices.add(device);
  device.lost.then(() => {
    openDevices.delete(device);
    if (openDevices.size === 0) process.off('exit', destroyDevices);
  });
  return device;
}

interface Listing {
  name: string;
  backend: string;
}

/** Dawn lists its adapters only in the error for a name that matches none. */
async function listings(): Promise<Listing[]> {
  const gpu = await instance(['adapter=\u0001']);
  const text = await Promise.resolve()
    .then(() => gpu.requestAdapter())
    .then(() => '', messageOf);
  return [...text.matchAll(/backend: '(.*?)', name: '(.*)'/g)]
    .map(([, backend = '', name = '']) => ({ backend, name }))
    .filter(({ backend }) => backend !== 'null');
}

async function request(options: GPURequestAdapterOptions, listing?: Listing): Promise<Adapter | undefined> {
  const gpu = await instance(listing ? [`backend=${listing.backend}`, `adapter=${listing.name}`] : []);
  const handle = await gpu.requestAdapter(options);
  if (!handle) return undefined;
  const hiddenFeatures = browserLike() ? [SUBGROUP_MATRIX] : [];
  const compileOrder = (device: GPUDevice, descriptor: GPUDeviceDescriptor, isSoftware: boolean) =>
    new CompileQueue(device, {
      // A software driver compiles when it first runs a shader.
      count: isSoftware || browserLike() ? 0 : Math.min(Math.floor(availableParallelism() / 2) - 1, MAX_SPARE_DEVICES),
      // An adapter gives only one device.
      open: async () => onOpened(await ((await gpu.requestAdapter(options)) as GPUAdapter).requestDevice(descriptor)),
    });
  return {
    handle,
    name: adapterName(handle.info),
    backend: 'dawn',
    hiddenFeatures,
    onOpened,
    compileOrder,
    ...listing,
  };
}

/** Electron forbids ArrayBuffers over outside memory, and Dawn's package has no other way to hand over results. */
async function canReadResults(): Promise<boolean> {
  if (!process.versions.electron) return true;
  const device = await (await request({}))?.handle.requestDevice();
  try {
    device?.createBuffer({ size: 4, usage: COPY_SRC, mappedAtCreation: true }).getMappedRange();
    return true;
  } catch {
    return false;
  } finally {
    device?.destroy();
  }
}

export async function requestAdapter(options: GPURequestAdapterOptions, name?: string): Promise<Adapter | undefined> {
  if (!(await canReadResults())) {
    const remedy = 'run the model in a renderer, which has WebGPU of its own (a hidden BrowserWindow will do)';
    throw new WeftError('device', `Electron does not let Dawn read results from the GPU in this process; ${remedy}`);
  }
  if (name === undefined) return request(options);
  const listing = (await listings()).find((entry) => entry.name.toLowerCase().includes(name.toLowerCase()));
  return listing && request(options, listing);
}

export async function listAdapters(): Promise<Adapter[]> {
  if (!(await canReadResults())) return [];
  const adapters = await Promise.all((await listings()).map((listing) => request({}, listing)));
  return adapters.filter((adapter) => adapter !== undefined);
}

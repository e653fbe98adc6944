import type { Core } from '../core/core.js';
import type { Pointer } from '../core/exports.js';
import type { Adapter } from '../platform/platform.js';
import { implementation } from './implementation.js';

export const SUBGROUP_MATRIX = 'chromium-experimental-subgroup-matrix';
const FEATURES = ['shader-f16', 'subgroups', 'timestamp-query', SUBGROUP_MATRIX];
const LIMITS = [
  'maxBufferSize',
  'maxStorageBufferBindingSize',
  'maxStorageBuffersPerShaderStage',
  'maxComputeWorkgroupStorageSize',
  'maxComputeInvocationsPerWorkgroup',
  'maxComputeWorkgroupSizeX',
  'maxComputeWorkgroupSizeY',
  'maxComputeWorkgroupsPerDimension',
] as const;
/** WGSL's types, numbered as in ONNX. */
const MATRIX_TYPES: Readonly<Record<string, number>> = { f32: 1, u8: 2, i8: 3, i32: 6, f16: 10, u32: 12 };

interface MatrixConfig {
  componentType: string;
  resultComponentType: string;
  M: number;
  N: number;
  K: number;
}

/** What an adapter offers, or what a device was opened with. */
export interface Capabilities {
  readonly name: string;
  readonly backend: string;
  readonly info: GPUAdapterInfo & { subgroupMatrixConfigs?: Iterable<MatrixConfig> };
  readonly features: string[];
  readonly limits: Record<(typeof LIMITS)[number], number>;
}

/** `granted` is the adapter itself or a device of it. */
export function capabilitiesOf(
  adapter: Omit<Adapter, 'handle'>,
  info: GPUAdapterInfo,
  granted: GPUAdapter | GPUDevice,
): Capabilities {
  return {
    name: adapter.name,
    backend: adapter.backend,
    info,
    features: FEATURES.filter((name) => granted.features.has(name) && !adapter.hiddenFeatures?.includes(name)),
    limits: Object.fromEntries(LIMITS.map((name) => [name, granted.limits[name]])) as Capabilities['limits'],
  };
}

export function isSoftware({ info, name }: Capabilities): boolean {
  return info.isFallbackAdapter || /llvmpipe|swiftshader|basic render|software/i.test(`${name} ${info.architecture}`);
}

/** Makes the core's DeviceInfo. */
export function newDeviceInfo({ wasm, heap }: Core, capabilities: Capabilities): Pointer {
  const { name, backend, info, features, limits } = capabilities;
  const made = wasm.weft_js_info_new(
    heap.text(name, 0),
    heap.text(info.vendor, 1),
    heap.text(backend, 2),
    isSoftware(capabilities),
    features.includes('timestamp-query'),
  );
  wasm.weft_js_info_set_limits(
    made,
    limits.maxBufferSize,
    limits.maxStorageBufferBindingSize,
    Math.min(limits.maxStorageBuffersPerShaderStage, implementation.mostStorageBuffers),
    limits.maxComputeWorkgroupStorageSize,
    Math.min(limits.maxComputeInvocationsPerWorkgroup, limits.maxComputeWorkgroupSizeX),
    limits.maxComputeWorkgroupsPerDimension,
  );
  const { subgroupMinSize = 4, subgroupMaxSize = 128 } = features.includes('subgroups')
    ? info
    : { subgroupMinSize: 0, subgroupMaxSize: 0 };
  wasm.weft_js_info_set_features(made, features.includes('shader-f16'), subgroupMinSize, subgroupMaxSize);
  wasm.weft_js_info_set_quirks(
    made,
    implementation.zeroesSerially,
    /swiftshader/i.test(`${name} ${info.architecture}`),
    implementation.lacksPackedDots,
    implementation.lacksHalfCasts,
  );
  for (const config of features.includes(SUBGROUP_MATRIX) ? (info.subgroupMatrixConfigs ?? []) : []) {
    const [component, result] = [MATRIX_TYPES[config.componentType], MATRIX_TYPES[config.resultComponentType]];
    if (component && result) wasm.weft_js_info_add_matrix(made, component, result, config.M, config.N, config.K, false);
  }
  return made;
}

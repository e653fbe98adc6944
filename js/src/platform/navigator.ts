import type { Adapter } from './platform.js';

export function navigatorGpu(): GPU | undefined {
  return globalThis.navigator?.gpu;
}

export function adapterName({ description, device, vendor, architecture }: GPUAdapterInfo): string {
  return description || device || `${vendor} ${architecture}`.trim() || 'unnamed GPU';
}

export async function requestAdapter(options: GPURequestAdapterOptions): Promise<Adapter | undefined> {
  const handle = await navigatorGpu()?.requestAdapter(options);
  return handle ? { handle, name: adapterName(handle.info), backend: 'webgpu' } : undefined;
}

/** WebGPU has no list of adapters, so this asks in every way that can give a different one. */
export async function listAdapters(): Promise<Adapter[]> {
  const found = await Promise.all([
    requestAdapter({ powerPreference: 'high-performance' }),
    requestAdapter({ powerPreference: 'low-power' }),
    requestAdapter({ forceFallbackAdapter: true }),
  ]);
  return [...new Map(found.flatMap((adapter) => (adapter ? [[adapter.name, adapter]] : []))).values()];
}

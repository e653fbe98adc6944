import { env } from './env.js';
import type { KernelProfile } from './types.js';

/** Hands a run's kernels to `env.webgpu.profiling.ondata` in ONNX Runtime's form, or else prints them. */
export function reportKernels(kernels: readonly KernelProfile[]): void {
  const ondata = env.webgpu.profiling?.ondata;
  let endTime = 0;
  for (const [kernelId, { kind, nodes, milliseconds }] of kernels.entries()) {
    const startTime = endTime;
    endTime += Math.round(milliseconds * 1e6);
    const names = { kernelId, kernelType: kind, kernelName: nodes.join(', '), programName: kind };
    if (ondata) ondata({ version: 1, ...names, inputsMetadata: [], outputsMetadata: [], startTime, endTime });
    else console.log(`[profiling] kernel ${kernelId}, ${kind} of ${names.kernelName}: ${endTime - startTime} ns`);
  }
}

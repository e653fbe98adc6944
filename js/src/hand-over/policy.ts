// What the app's options and Weft's errors say about handing a session over to ONNX Runtime.
import { latestDevice } from '../devices.js';
import { appDevice, env } from '../env.js';
import { badInput, WeftError } from '../errors.js';
import { platform } from '../platform/platform.js';
import type { SessionOptions } from '../types.js';
import { isLogged, warnOnce } from '../warnings.js';

export function allowsHandOver(options: SessionOptions): boolean {
  const settings = [options.handOver, env.weft.handOver, platform.variable?.('WEFT_HAND_OVER') || undefined];
  for (const setting of settings) {
    if (setting === undefined || setting === 'auto' || setting === 'never') continue;
    throw badInput(`handOver and WEFT_HAND_OVER cannot be ${String(setting)}; use "auto" or "never"`);
  }
  return !settings.includes('never');
}

export function providerNames({ executionProviders = [] }: SessionOptions): string[] {
  return executionProviders.map((provider) => (typeof provider === 'string' ? provider : provider.name));
}

/** By name, by an option that makes sense only there, or by using the device itself. */
export function asksForWebGpu(options: SessionOptions): boolean {
  const { preferredOutputLocation: preferred = 'cpu', memoryBudget } = options;
  const locations = typeof preferred === 'string' ? [preferred] : Object.values(preferred);
  return (
    providerNames(options).includes('webgpu') ||
    locations.includes('gpu-buffer') ||
    appDevice !== undefined ||
    latestDevice()?.gpu.sharedWithApp === true ||
    memoryBudget !== undefined
  );
}

/** Naming no provider is how most apps ask for ONNX Runtime's CPU. */
export function asksForCpu(options: SessionOptions): boolean {
  return !asksForWebGpu(options) && providerNames(options).every((name) => name === 'cpu' || name === 'wasm');
}

/** Whether ONNX Runtime might do what Weft could not. */
export function isWorthHandingOver(error: unknown, { memoryBudget }: SessionOptions): error is WeftError {
  if (!(error instanceof WeftError) || error.kind === 'bad-input' || error.kind === 'aborted') return false;
  // An app that sets a budget wants to hear that the model does not fit.
  if (memoryBudget && error.kind === 'unsupported' && error.message.includes('budget')) return false;
  return !error.message.startsWith('cannot read ');
}

/** Logged as an error would be, since transformers.js turns warnings off. */
export function announce(reason: string, options: SessionOptions): void {
  if (isLogged('error', options)) warnOnce(`ONNX Runtime runs this session on the CPU, because ${reason}`);
}

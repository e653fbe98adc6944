import { byteSize, layoutOf, type NumericData } from './dtypes.js';
import { badInput, quote, WeftError } from './errors.js';
import { COPY_DST } from './gpu/flags.js';
import type { Gpu } from './gpu/gpu.js';
import type { Tensor } from './tensor.js';
import type { Fetches, RunOptions, SessionOptions } from './types.js';

export interface RunRequest {
  /** The outputs to return, unless it is all of them. */
  readonly names?: readonly string[];
  /** The caller's tensors to fill. */
  readonly targets?: Readonly<Record<string, Tensor | null>>;
  readonly signal: AbortSignal | undefined;
}

function signalOf(options: RunOptions | undefined): AbortSignal | undefined {
  if (options?.terminate) throw new WeftError('aborted', 'the run was terminated; clear its option "terminate"');
  return options?.signal;
}

/** As in ONNX Runtime, an object in second place holds fetches if it names an output, and otherwise options. */
export function parseRunArguments(
  outputNames: readonly string[],
  second: Fetches | RunOptions | undefined,
  third: RunOptions | undefined,
): RunRequest {
  if (second === undefined) return { signal: signalOf(third) };
  if (typeof second !== 'object' || second === null) throw badInput('the fetches must be an array or an object');
  if (Array.isArray(second)) {
    if (second.length === 0) throw badInput('the fetches are empty; name an output, or leave them out to get all');
    for (const name of second) {
      if (outputNames.includes(name)) continue;
      throw badInput(`the model has no output ${quote(name)}; its outputs are ${outputNames.map(quote).join(', ')}`);
    }
    return { names: [...new Set<string>(second)], signal: signalOf(third) };
  }
  const targets = second as Record<string, Tensor | null>;
  const names = outputNames.filter((name) => targets[name] === null || targets[name]?.dims !== undefined);
  if (names.length > 0) return { names, targets, signal: signalOf(third) };
  return { signal: signalOf(third ?? (second as RunOptions)) };
}

/** Names that the model lacks are ignored, since transformers.js guesses them. */
export function outputsKeptOnGpu(outputNames: readonly string[], options: SessionOptions): Set<string> {
  const { preferredOutputLocation: preferred = 'cpu' } = options;
  const isKept = (name: string) => {
    const location: string = (typeof preferred === 'string' ? preferred : preferred[name]) ?? 'cpu';
    if (location === 'gpu-buffer' || location.startsWith('cpu')) return location === 'gpu-buffer';
    throw badInput(`preferredOutputLocation ${quote(location)} is unknown to Weft; use "cpu" or "gpu-buffer"`);
  };
  return new Set(outputNames.filter(isKept));
}

/** Copies an output into the tensor that the caller fetched it into. */
export function fill(gpu: Gpu | undefined, name: string, target: Tensor, output: Tensor): void {
  const describe = ({ type, dims }: Tensor) => `${type}[${dims.join(', ')}]`;
  if (describe(target) !== describe(output)) {
    throw badInput(
      `output ${quote(name)} is ${describe(output)}, but its fetch is ${describe(target)}; make them agree`,
    );
  }
  const bytesOf = ({ data }: Tensor) => {
    const { buffer, byteOffset, byteLength } = data as NumericData;
    return new Uint8Array(buffer, byteOffset, byteLength);
  };
  if (output.type === 'string') return void Object.assign(target.data, output.data);
  const size = Math.ceil(byteSize(layoutOf(output.type), output.size) / 4) * 4;
  if (target.location !== 'gpu-buffer') {
    bytesOf(target).set(bytesOf(output));
  } else if (!gpu) {
    throw badInput(`ONNX Runtime runs this session, and cannot put ${quote(name)} on the GPU; fetch it to the CPU`);
  } else if (target.gpuBuffer.size < size || (target.gpuBuffer.usage & COPY_DST) === 0) {
    throw badInput(`output ${quote(name)} needs a GPUBuffer of at least ${size} bytes, with COPY_DST usage`);
  } else if (output.location === 'gpu-buffer') {
    const encoder = gpu.device.createCommandEncoder();
    encoder.copyBufferToBuffer(output.gpuBuffer, 0, target.gpuBuffer, 0, size);
    gpu.queue.submit([encoder.finish()]);
  } else {
    const padded = new Uint8Array(size);
    padded.set(bytesOf(output));
    gpu.queue.writeBuffer(target.gpuBuffer, 0, padded);
  }
}

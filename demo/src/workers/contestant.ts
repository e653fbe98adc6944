// One side of the race. Each runtime has a worker of its own, so that neither warms or hinders the other.
import { expose } from 'comlink';
import type * as Weft from 'weft-onnx';
import { median, repeat } from '../measure.js';
import type { ModelFiles } from '../model-files.js';
import { countElements, likelySize } from '../sizes.js';

/** ONNX Runtime has the same API. */
export type Runtime = Pick<typeof Weft, 'InferenceSession' | 'Tensor'>;

export interface Lap {
  version: string;
  /** The runtime's own script and wasm, as they came over the network. */
  runtimeBytes: number;
  /** From the model's bytes to the first result, in milliseconds. */
  load: number;
  run: number;
  inputs: string[];
  outputs: Record<string, Float64Array>;
}

function makeFeed(runtime: Runtime, input: Weft.ValueMetadata, sizes: Record<string, number>): Weft.Tensor {
  if (!input.isTensor || input.type === 'string')
    throw new Error(`The input ${JSON.stringify(input.name)} is not a tensor of numbers.`);
  const dims = input.shape.map((size, axis, { length }) => {
    if (typeof size === 'number' && size >= 0) return size;
    const name = typeof size === 'string' && size ? size : `${input.name}[${axis}]`;
    return Object.hasOwn(sizes, name) ? (sizes[name] as number) : likelySize(name, axis, length);
  });
  // Both sides must make the same. Among integers, 1 suits an index and a mask alike.
  const value = input.type.startsWith('float') ? (_: unknown, i: number) => Math.sin(i * i) : () => 1;
  return new runtime.Tensor(input.type, Array.from({ length: countElements(input.name, dims) }, value), dims);
}

const bytesFetched = () =>
  performance
    .getEntriesByType('resource')
    .reduce((sum, entry) => sum + (entry as PerformanceResourceTiming).encodedBodySize, 0);

function contestant(loadRuntime: () => Promise<[Runtime, string]>) {
  return {
    async race({ model, externalData }: ModelFiles, sizes: Record<string, number>): Promise<Lap> {
      const [runtime, version] = await loadRuntime();
      const bytes = new Uint8Array(await model.arrayBuffer());
      const start = performance.now();
      const session = await runtime.InferenceSession.create(bytes, { executionProviders: ['webgpu'], externalData });
      const created = performance.now() - start;
      const feeds = Object.fromEntries(
        session.inputMetadata.map((input) => [input.name, makeFeed(runtime, input, sizes)]),
      );

      let results: Weft.Outputs = {};
      async function timeRun(): Promise<number> {
        const before = performance.now();
        results = await session.run(feeds);
        return performance.now() - before;
      }
      const load = created + (await timeRun());
      await repeat(timeRun);
      const run = median(await repeat(timeRun));
      const inputs = Object.entries(feeds).map(([name, { type, dims }]) => `${name} ${type}[${dims.join(', ')}]`);
      const outputs = Object.entries(results).map(([name, { data }]) => [
        name,
        Float64Array.from(data as Float32Array, Number),
      ]);
      return { version, runtimeBytes: bytesFetched(), load, run, inputs, outputs: Object.fromEntries(outputs) };
    },
  };
}

export type Contestant = ReturnType<typeof contestant>;

/** `loadRuntime` also fetches its wasm, which is no part of the time to load. It gives the version too. */
export const enter = (loadRuntime: () => Promise<[Runtime, string]>): void => expose(contestant(loadRuntime));

import type { AssessCaller } from './core/assess-abi.js';
import type { Pointer } from './core/exports.js';
import { LAYOUTS, type Layout, layoutByNumber } from './dtypes.js';
import { asWeftError } from './errors.js';
import type { OpenDevice } from './gpu/open.js';
import { newCaller } from './gpu-tensor.js';
import { WeftSession } from './session.js';
import { Tensor } from './tensor.js';
import type { Outputs, ValueMetadata } from './types.js';

interface Description {
  inputs: ValueMetadata[];
  outputs: ValueMetadata[];
  caches: [input: string, output: string][];
}

const hasArray = (value: ValueMetadata) => value.isTensor && LAYOUTS.some(({ type }) => type === value.type);

/** Calls the session of an assessment as an app would. Gives nothing if no app could. */
export function rehearse(device: OpenDevice, pointer: Pointer, description: string): AssessCaller | undefined {
  const { inputs, outputs, caches } = JSON.parse(description) as Description;
  if (![...inputs, ...outputs].every(hasArray)) return undefined;
  const preferredOutputLocation = Object.fromEntries(caches.map(([, output]) => [output, 'gpu-buffer' as const]));
  const loaded = { caller: newCaller(device), session: pointer, inputs, outputs };
  const session = WeftSession.borrow(loaded, { preferredOutputLocation });
  const feeds: Record<string, Tensor> = Object.create(null);
  // An app still holds a run's results during the next. That decides how often new ones get fresh, slow pages.
  let results: Outputs;
  let failure: unknown;

  function replace(name: string, tensor: Tensor): void {
    feeds[name]?.dispose();
    feeds[name] = tensor;
  }

  return {
    feed(name, dtype, dims, bytes) {
      const { type, array } = layoutByNumber.get(dtype) as Layout;
      try {
        replace(name, Tensor.assemble(type, dims, new array(bytes.slice().buffer), undefined));
      } catch (error) {
        failure = asWeftError(error, 'device', 'the inputs do not fit in memory');
      }
    },
    async run() {
      if (failure) throw failure;
      const start = performance.now();
      results = await session.run(feeds, { signal: undefined });
      for (const [input, output] of caches) replace(input, results[output] as Tensor);
      return performance.now() - start;
    },
    close() {
      for (const tensor of Object.values(feeds)) tensor.dispose();
    },
  };
}

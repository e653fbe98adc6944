import { DISPATCH_WORDS } from '../core/records.js';
import { COPY_DST, COPY_SRC, MAP_READ, QUERY_RESOLVE } from './flags.js';
import type { Gpu } from './gpu.js';
import { promptly } from './waiting.js';

// A query set holds at most 4,096 timestamps.
const MAX_BATCH = 2048;

async function timeByTimestamps(gpu: Gpu, dispatches: readonly Uint32Array[]): Promise<number[]> {
  const { device } = gpu;
  const count = 2 * dispatches.length;
  const size = count * BigInt64Array.BYTES_PER_ELEMENT;
  const querySet = device.createQuerySet({ type: 'timestamp', count });
  const resolved = device.createBuffer({ size, usage: QUERY_RESOLVE | COPY_SRC });
  const staging = device.createBuffer({ size, usage: MAP_READ | COPY_DST });
  try {
    const encoder = device.createCommandEncoder();
    for (const [i, dispatch] of dispatches.entries()) {
      const timestampWrites = { querySet, beginningOfPassWriteIndex: 2 * i, endOfPassWriteIndex: 2 * i + 1 };
      gpu.encode(encoder, dispatch, { timestampWrites });
    }
    encoder.resolveQuerySet(querySet, 0, count, resolved, 0);
    encoder.copyBufferToBuffer(resolved, 0, staging, 0, size);
    gpu.queue.submit([encoder.finish()]);
    await promptly(device, staging.mapAsync(MAP_READ));
    const nanoseconds = new BigInt64Array(staging.getMappedRange());
    const elapsed = (i: number) => Number((nanoseconds[2 * i + 1] as bigint) - (nanoseconds[2 * i] as bigint));
    return dispatches.map((_, i) => Math.max(elapsed(i), 0) / 1e6);
  } finally {
    for (const resource of [querySet, resolved, staging]) resource.destroy();
  }
}

async function timeByClock(gpu: Gpu, dispatches: readonly Uint32Array[]): Promise<number[]> {
  const times: number[] = [];
  await gpu.finish();
  for (const dispatch of dispatches) {
    const encoder = gpu.device.createCommandEncoder();
    gpu.encode(encoder, dispatch);
    const start = performance.now();
    gpu.queue.submit([encoder.finish()]);
    await gpu.finish();
    times.push(performance.now() - start);
  }
  return times;
}

/** Runs the dispatches in order, and gives the milliseconds of each. */
export async function timeDispatches(gpu: Gpu, words: Uint32Array): Promise<number[]> {
  const dispatches = Array.from({ length: words.length / DISPATCH_WORDS }, (_, i) =>
    words.slice(i * DISPATCH_WORDS, (i + 1) * DISPATCH_WORDS),
  );
  const time = gpu.device.features.has('timestamp-query') ? timeByTimestamps : timeByClock;
  const times: number[] = [];
  while (dispatches.length > 0) times.push(...(await time(gpu, dispatches.splice(0, MAX_BATCH))));
  return times;
}

import type { Feeds, InferenceSession, KernelProfile, Stats } from 'weft-onnx';

export interface Measurement {
  /** In milliseconds, with whatever had to be compiled. */
  firstRun: number;
  medianRun: number;
  /** With their mean times. */
  kernels: KernelProfile[];
  stats: Stats;
}

export const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);

export const median = (values: number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1] ?? 0;

/** Up to 20 results: at least one, and no more once a second has passed. */
export async function repeat<T>(work: () => Promise<T>): Promise<[T, ...T[]]> {
  const deadline = performance.now() + 1000;
  const results: [T, ...T[]] = [await work()];
  while (results.length < 20 && performance.now() < deadline) results.push(await work());
  return results;
}

export async function measure(session: InferenceSession, feeds: Feeds, signal: AbortSignal): Promise<Measurement> {
  async function timeRun(): Promise<number> {
    const start = performance.now();
    await session.run(feeds, { signal });
    return performance.now() - start;
  }
  const firstRun = await timeRun();
  const medianRun = median(await repeat(timeRun));
  const stats = session.stats();

  // Browsers round GPU timestamps, so a short kernel shows only in a mean. Random branches may change the kernels.
  const profiles = await repeat(() => session.profile(feeds));
  const alike = profiles.filter(({ length }) => length === profiles[0].length);
  const kernels = profiles[0].map((kernel, i) => ({
    ...kernel,
    milliseconds: sum(alike.map((profile) => profile[i]?.milliseconds ?? 0)) / alike.length,
  }));
  signal.throwIfAborted();
  return { firstRun, medianRun, kernels, stats };
}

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

/** Up to 20 results: at least one, and no more once a second has passed. */
async function repeat<T>(work: () => Promise<T>): Promise<[T, ...T[]]> {
  const deadline = performance.now() + 1000;
  const results: [T, ...T[]] = [await work()];
  while (results.length < 20 && performance.now() < deadline) results.push(await work());
  return results;
}

export async function measure(session: InferenceSession, feeds: Feeds): Promise<Measurement> {
  async function timeRun(): Promise<number> {
    const start = performance.now();
    await session.run(feeds);
    return performance.now() - start;
  }
  const firstRun = await timeRun();
  const runs = (await repeat(timeRun)).sort((a, b) => a - b);
  const stats = session.stats();

  // Browsers round GPU timestamps, so a short kernel shows only in a mean. Random branches may change the kernels.
  const profiles = await repeat(() => session.profile(feeds));
  const alike = profiles.filter(({ length }) => length === profiles[0].length);
  const kernels = profiles[0].map((kernel, i) => ({
    ...kernel,
    milliseconds: sum(alike.map((profile) => profile[i]?.milliseconds ?? 0)) / alike.length,
  }));
  return { firstRun, medianRun: runs[runs.length >> 1] ?? firstRun, kernels, stats };
}

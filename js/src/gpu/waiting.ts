// Browsers look for finished GPU work on a timer, and whenever a page's commands arrive. So a wait sends them some.
import { implementation } from './implementation.js';

/** For this long, Firefox is asked as often as it answers. A page's timers tick only every 4 ms. */
const EAGER_MS = 30;
/** How long before and after a wait's expected end Chromium is asked, besides a share of its length. */
const MARGIN_MS = 6;
const MOST_KINDS = 64;

const sleep = (milliseconds: number) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Gives `work`, and repeats `step` until that ends or `step` gives false. */
function during<T>(work: Promise<T>, step: (elapsed: number) => Promise<boolean>): Promise<T> {
  const start = performance.now();
  let isOver = false;
  const repeat = async () => {
    while (!isOver && (await step(performance.now() - start)));
  };
  // A device that fails says so through `work`.
  repeat().catch(() => {});
  return work.finally(() => {
    isOver = true;
  });
}

/** For Firefox, which looks at each submission. */
export function prompting<T>(device: GPUDevice, work: Promise<T>): Promise<T> {
  return during(work, async (elapsed) => {
    device.pushErrorScope('validation');
    device.queue.submit([]);
    await device.popErrorScope();
    if (elapsed > EAGER_MS) await sleep(2);
    return true;
  });
}

/** For Chromium. Asking keeps a core busy, so it is done only around the time that the work is expected to take. */
export function nudging<T>(device: GPUDevice, work: Promise<T>, expected: number): Promise<T> {
  const [from, until] = [0.95 * expected - MARGIN_MS, 1.05 * expected + MARGIN_MS];
  return during(work, async (elapsed) => {
    if (elapsed < from) {
      await sleep(from - elapsed);
    } else {
      device.pushErrorScope('validation');
      await device.popErrorScope();
    }
    return elapsed < until;
  });
}

/** How long the latest wait of each kind took. */
const durations = new Map<number, number>();

/** Gives `work`, which waits for the GPU. Waits of one `kind` are expected to take alike. */
export function promptly<T>(device: GPUDevice, work: Promise<T>, kind = 0): Promise<T> {
  if (implementation.pollsSlowly) return prompting(device, work);
  if (!implementation.pollsOnTimer) return work;
  const start = performance.now();
  return nudging(device, work, durations.get(kind) ?? 0).finally(() => {
    if (durations.size > MOST_KINDS) durations.clear();
    durations.set(kind, performance.now() - start);
  });
}

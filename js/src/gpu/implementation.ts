/** What a page cannot ask WebGPU about the implementation behind it. */
export interface Implementation {
  /** One invocation zeroes all of a workgroup's memory, while the others wait. */
  readonly zeroesSerially: boolean;
  /** Finished work is noticed every 100 ms, or at the next submission. */
  readonly pollsSlowly: boolean;
  /** On Metal, wgpu may offer all 31 slots, though it needs two for the uniforms and its table of sizes. */
  readonly mostStorageBuffers: number;
}

/** Dawn, in Chromium or Node, has none of these traits. Every browser on iOS is WebKit, and none there says "Chrome/". */
export function implementationOf({ userAgent = '', platform = '' }: Partial<Navigator> = {}): Implementation {
  const isFirefox = userAgent.includes('Firefox/');
  const isWebKit = userAgent.includes('AppleWebKit/') && !userAgent.includes('Chrome/');
  const isDeno = userAgent.startsWith('Deno/');
  return {
    // Vulkan's drivers do the zeroing themselves.
    zeroesSerially: isWebKit || isFirefox || (isDeno && !platform.startsWith('Linux')),
    pollsSlowly: isFirefox,
    mostStorageBuffers: (isFirefox || isDeno) && platform.startsWith('Mac') ? 29 : Number.POSITIVE_INFINITY,
  };
}

export const implementation = implementationOf(globalThis.navigator);

/** For this long, the browser is asked as often as it answers. A page's timers tick only every 4 ms. */
const EAGER_MS = 30;

/** Gives `work`, and meanwhile makes empty submissions, at each of which the browser looks for what the GPU has done. */
export function prompting<T>(device: GPUDevice, work: Promise<T>): Promise<T> {
  const start = performance.now();
  let isOver = false;
  const prompt = async () => {
    while (!isOver) {
      device.pushErrorScope('validation');
      device.queue.submit([]);
      await device.popErrorScope();
      if (performance.now() - start > EAGER_MS) await new Promise((resolve) => setTimeout(resolve, 2));
    }
  };
  // A device that fails says so through `work`.
  prompt().catch(() => {});
  return work.finally(() => {
    isOver = true;
  });
}

/** Gives `work`, which waits for the GPU. Prompting would slow down an implementation that needs none. */
export function promptly<T>(device: GPUDevice, work: Promise<T>): Promise<T> {
  return implementation.pollsSlowly ? prompting(device, work) : work;
}

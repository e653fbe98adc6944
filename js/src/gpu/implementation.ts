/** What a page cannot ask WebGPU about the implementation behind it. */
export interface Implementation {
  /** One invocation zeroes all of a workgroup's memory, while the others wait. */
  readonly zeroesSerially: boolean;
  /** Finished work is noticed every 100 ms, or at the next submission. */
  readonly pollsSlowly: boolean;
  /** Finished work is noticed every 2 ms, or when any command arrives. */
  readonly pollsOnTimer: boolean;
  /** On Metal, wgpu may offer all 31 slots, though it needs two for the uniforms and its table of sizes. */
  readonly mostStorageBuffers: number;
  /** Its WGSL has no `dot4I8Packed`. */
  readonly lacksPackedDots: boolean;
  /** Its `bitcast` cannot turn a word into two f16. */
  readonly lacksHalfCasts: boolean;
}

/** Dawn in Node has none of these traits. Every browser on iOS is WebKit, and none there says "Chrome/". */
export function implementationOf({ userAgent = '', platform = '', gpu }: Partial<Navigator> = {}): Implementation {
  const isFirefox = userAgent.includes('Firefox/');
  const isWebKit = userAgent.includes('AppleWebKit/') && !userAgent.includes('Chrome/');
  const isDeno = userAgent.startsWith('Deno/');
  return {
    // Vulkan's drivers do the zeroing themselves.
    zeroesSerially: isWebKit || isFirefox || (isDeno && !platform.startsWith('Linux')),
    pollsSlowly: isFirefox,
    pollsOnTimer: userAgent.includes('Chrome/'),
    mostStorageBuffers: (isFirefox || isDeno) && platform.startsWith('Mac') ? 29 : Number.POSITIVE_INFINITY,
    lacksPackedDots: gpu !== undefined && !gpu.wgslLanguageFeatures?.has('packed_4x8_integer_dot_product'),
    lacksHalfCasts: isFirefox || isDeno,
  };
}

export const implementation = implementationOf(globalThis.navigator);

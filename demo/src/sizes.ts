const MAX_ELEMENTS = 2 ** 25;

/** Only a first guess. */
export function likelySize(name: string, axis: number, rank: number): number {
  if (/batch/i.test(name) || (axis === 0 && rank > 1)) return 1;
  if (/past/i.test(name) && !name.includes('+')) return 0;
  if (/channel/i.test(name)) return 3;
  return /height|width/i.test(name) ? 224 : 32;
}

export function countElements(name: string, dims: number[]): number {
  const length = dims.reduce((product, size) => product * size, 1);
  if (length <= MAX_ELEMENTS) return length;
  throw new Error(`The input ${JSON.stringify(name)} would be [${dims.join(', ')}], too large for this page.`);
}

const significant = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });

export const formatNumber = (value: number): string => significant.format(value);

function scaled(value: number, units: string[]): string {
  let step = 0;
  while (step < units.length - 1 && value >= 999.5 * 1000 ** step) step++;
  return `${formatNumber(value / 1000 ** step)} ${units[step]}`;
}

/** As Weft's verdicts spell it. */
export function formatBytes(bytes: number): string {
  const step = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  return step === 0 ? `${Math.round(bytes)} B` : `${(bytes / 1024 ** step).toFixed(1)} ${'KMGT'[step - 1]}iB`;
}

/** Without the remedy that is meant for programmers. */
export const messageOf = (error: unknown): string =>
  (error instanceof Error ? error.message : String(error)).replace(/; pass that file in the option externalData$/, '');

export const formatTime = (milliseconds: number): string => scaled(milliseconds * 1000, ['µs', 'ms', 's']);
export const formatShare = (part: number, whole: number): string => `${((100 * part) / (whole || 1)).toFixed(1)}%`;

/** Work per second, or a dash where there was no work or the timer saw no time pass. */
export function formatRate(amount: number, milliseconds: number, unit: string): string {
  if (amount === 0 || milliseconds === 0) return '–';
  const units = ['', 'k', 'M', 'G', 'T'].map((prefix) => `${prefix}${unit}/s`);
  return scaled((amount * 1000) / milliseconds, units);
}

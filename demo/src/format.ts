const significant = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });

export const formatNumber = (value: number): string => significant.format(value);

function scaled(value: number, units: string[]): string {
  let step = 0;
  while (step < units.length - 1 && value >= 999.5 * 1000 ** step) step++;
  return `${formatNumber(value / 1000 ** step)} ${units[step]}`;
}

export const formatBytes = (bytes: number): string => scaled(bytes, ['B', 'kB', 'MB', 'GB', 'TB']);
export const formatTime = (milliseconds: number): string => scaled(milliseconds * 1000, ['µs', 'ms', 's']);
export const formatShare = (part: number, whole: number): string => `${((100 * part) / (whole || 1)).toFixed(1)}%`;

/** Work per second, or a dash where there was no work or the timer saw no time pass. */
export function formatRate(amount: number, milliseconds: number, unit: string): string {
  if (amount === 0 || milliseconds === 0) return '–';
  const units = ['', 'k', 'M', 'G', 'T'].map((prefix) => `${prefix}${unit}/s`);
  return scaled((amount * 1000) / milliseconds, units);
}

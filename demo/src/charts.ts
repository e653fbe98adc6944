import { type Child, element, svg } from './dom.js';
import { formatShare } from './format.js';
import { sum } from './measure.js';

export interface Datum {
  label: string;
  value: number;
  color: string;
}

type Format = (value: number) => string;

const largest = (values: number[]): number => values.reduce((a, b) => Math.max(a, b), 0);

function colored(className: string, color: string, ...children: Child[]): HTMLElement {
  const made = element('span', className, ...children);
  made.style.setProperty('--color', color);
  return made;
}

export const keyed = (label: string, color: string): HTMLElement => colored('keyed', color, label);

export function bar(fraction: number, color: string): HTMLElement {
  const made = colored('bar', color);
  made.style.width = `${100 * (fraction || 0)}%`;
  return made;
}

/** A whole, cut into its parts, above their names and sizes. */
export function shares(parts: Datum[], format: Format): HTMLElement {
  const whole = sum(parts.map(({ value }) => value));
  const stack = parts.filter(({ value }) => value > 0).map(({ value, color }) => bar(value / whole, color));
  const legend = parts.map(({ label, value, color }) =>
    element(
      'li',
      '',
      keyed(label, color),
      element('b', '', format(value)),
      element('span', '', formatShare(value, whole)),
    ),
  );
  return element('div', 'shares', element('div', 'stack', ...stack), element('ul', '', ...legend));
}

/** A column for each datum, in order. The caption describes the one under the pointer or finger, and at first the tallest. */
export function columns(data: Datum[], format: Format): HTMLElement {
  const values = data.map(({ value }) => value);
  const top = largest(values);
  const slots = Math.max(data.length, 12);
  // A path for each colour stays quick with many thousands of columns.
  const paths = new Map<string, string>();
  for (const [i, { value, color }] of data.entries()) {
    const height = Math.max((100 * value) / (top || 1), 0.8);
    paths.set(color, `${paths.get(color) ?? ''}M${i + 0.1} 100v${-height}h.8v${height}z`);
  }
  const cursor = svg('rect', { class: 'cursor', width: 1, height: 100 });
  const shapes = [...paths].map(([fill, d]) => svg('path', { fill, d }));
  const plot = svg('svg', { viewBox: `0 0 ${slots} 100`, preserveAspectRatio: 'none' }, cursor, ...shapes);
  const caption = element('p', 'caption');

  function select(i: number): void {
    const datum = data[i];
    if (!datum) return;
    cursor.setAttribute('x', String(i));
    caption.replaceChildren(element('b', '', format(datum.value)), keyed(datum.label, datum.color));
  }
  select(values.indexOf(top));
  for (const type of ['pointerdown', 'pointermove'] as const) {
    plot.addEventListener(type, ({ clientX }) => {
      const { left, width } = plot.getBoundingClientRect();
      select(Math.floor(((clientX - left) / width) * slots));
    });
  }
  const ends = element(
    'div',
    'ends',
    element('span', '', '#1'),
    element('span', '', data.length > 1 ? `#${data.length}` : ''),
  );
  ends.style.width = `${(100 * data.length) / slots}%`;
  const axis = element('div', 'axis', ...[format(top), format(top / 2), '0'].map((tick) => element('span', '', tick)));
  return element('div', 'columns', axis, plot, ends, caption);
}

export function waveform(samples: Float32Array): SVGElement {
  const count = 180;
  const step = Math.ceil(samples.length / count);
  const peaks = Array.from({ length: count }, (_, i) =>
    samples.subarray(i * step, (i + 1) * step).reduce((peak, sample) => Math.max(peak, Math.abs(sample)), 0),
  );
  const top = largest(peaks) || 1;
  const strokes = peaks.map((peak) => Math.max(peak / top, 0.02)).map((y, i) => `M${i + 0.5} ${-y}V${y}`);
  const path = svg('path', { d: strokes.join(''), stroke: 'currentColor', 'stroke-width': 0.55 });
  return svg('svg', { class: 'waveform', viewBox: `0 -1 ${count} 2`, preserveAspectRatio: 'none' }, path);
}

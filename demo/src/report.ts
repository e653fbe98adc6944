import type { KernelProfile, Stats } from 'weft-onnx';
import { bar, columns, type Datum, keyed, shares } from './charts.js';
import { type Child, element, figures, table } from './dom.js';
import { formatBytes, formatRate, formatTime } from './format.js';
import { type Measurement, sum } from './measure.js';

const COLORS = ['#8b93ff', '#3ddbb8', '#ffb454', '#ff7eb0', '#5cc8ff', '#c5e063', '#d79bff'] as const;
const GREY = '#8891a7';
const SLOWEST_SHOWN = 10;

function panel(title: string, ...content: Child[]): HTMLElement {
  return element('div', 'panel', element('h3', '', title), ...content);
}

function timeByKind(kernels: KernelProfile[]): Datum[] {
  const times = new Map<string, number>();
  for (const { kind, milliseconds } of kernels) times.set(kind, (times.get(kind) ?? 0) + milliseconds);
  return [...times]
    .sort((a, b) => b[1] - a[1])
    .map(([label, value], i) => ({ label, value, color: COLORS[i] ?? GREY }));
}

function memory({ weightBytes, activationBytes, peakBytes }: Stats): Datum[] {
  return [
    { label: 'Weights', value: weightBytes, color: '#dfe4f5' },
    { label: 'Activations', value: activationBytes, color: '#5c8dff' },
    { label: 'Transfers, and buffers since freed', value: peakBytes - weightBytes - activationBytes, color: GREY },
  ];
}

function slowest(kernels: KernelProfile[], colorOf: (kind: string) => string): HTMLElement {
  const sorted = kernels.toSorted((a, b) => b.milliseconds - a.milliseconds).slice(0, SLOWEST_SHOWN);
  const rows = sorted.map(({ kind, result, nodes, milliseconds, flops, bytes }) => {
    const names = element('div', 'nodes', nodes.join(', '));
    names.title = nodes.join('\n');
    return [
      element('div', '', keyed(`${kind} ${result}`, colorOf(kind)), names),
      bar(milliseconds / (sorted[0]?.milliseconds ?? 0), colorOf(kind)),
      formatTime(milliseconds),
      formatRate(flops, milliseconds, 'FLOP'),
      formatRate(bytes, milliseconds, 'B'),
    ];
  });
  const headings = ['Kernel, and its ONNX nodes', '', 'Time', 'Arithmetic', 'Tensor bytes'];
  return element('div', 'scroll', table('kernels', headings, rows));
}

export function report({ firstRun, medianRun, kernels, stats }: Measurement): HTMLElement[] {
  const summary = figures({
    'Median run': formatTime(medianRun),
    'First run': formatTime(firstRun),
    'In kernels': formatTime(sum(kernels.map(({ milliseconds }) => milliseconds))),
    Dispatches: stats.dispatches.toLocaleString('en'),
    'Peak GPU memory': formatBytes(stats.peakBytes),
  });
  const memoryPanel = panel('GPU memory at its peak', shares(memory(stats), formatBytes));
  if (kernels.length === 0) return [summary, element('p', 'note', 'These inputs need no kernel.'), memoryPanel];

  const kinds = timeByKind(kernels);
  const colorOf = (kind: string) => kinds.find(({ label }) => label === kind)?.color ?? GREY;
  const perKernel = (field: 'milliseconds' | 'bytes'): Datum[] =>
    kernels.map((kernel, i) => ({
      label: `#${i + 1} ${kernel.kind} ${kernel.result} · ${kernel.nodes.join(', ')}`,
      value: kernel[field],
      color: colorOf(kernel.kind),
    }));
  const caveat = 'Kernels are timed one by one, and browsers round GPU timers, so the shortest times are rough.';
  return [
    summary,
    panel('Time of each kernel, in running order', columns(perKernel('milliseconds'), formatTime)),
    element('div', 'pair', panel('Time by kind of kernel', shares(kinds, formatTime)), memoryPanel),
    panel('Size of the tensors that each kernel uses', columns(perKernel('bytes'), formatBytes)),
    panel('Slowest kernels', slowest(kernels, colorOf)),
    element('p', 'note', caveat),
  ];
}

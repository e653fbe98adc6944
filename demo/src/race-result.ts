import type { DeviceDescription } from 'weft-onnx';
import { element, notice, table } from './dom.js';
import { formatBytes, formatNumber, formatTime } from './format.js';
import type { Lap } from './workers/contestant.js';

/** Half precision alone can account for this much. */
const AGREEMENT = 0.05;

export interface Race {
  gpu: DeviceDescription;
  model: string;
  modelBytes: number;
  /** A side that failed has its error's message. */
  weft: Lap | string;
  ort: Lap | string;
}

/** The largest relative distance between two outputs of one name. */
function distance(weft: Lap, ort: Lap): number {
  const distances = Object.entries(ort.outputs).map(([name, expected]) => {
    const actual = weft.outputs[name];
    if (actual?.length !== expected.length) return Number.POSITIVE_INFINITY;
    let [error, size] = [0, 0];
    for (const [i, value] of expected.entries()) {
      if (!Object.is(value, actual[i])) error += (value - (actual[i] as number)) ** 2;
      if (Number.isFinite(value)) size += value ** 2;
    }
    return error === 0 ? 0 : Math.sqrt(error / size);
  });
  return Math.max(0, ...distances);
}

/** A speed counts only if the results agree. */
function judge({ weft, ort }: Race): [agree: boolean, verdict: string] {
  if (typeof weft === 'string') return [false, `Weft failed: ${weft}`];
  if (typeof ort === 'string') return [true, `Only Weft ran it. ONNX Runtime failed: ${ort}`];
  const apart = distance(weft, ort);
  const difference = `a relative difference of ${apart === 0 ? 0 : apart.toExponential(0)}`;
  if (!(apart <= AGREEMENT)) return [false, `The outputs disagree, with ${difference}, so the times prove nothing.`];
  const [winner, factor] = weft.run <= ort.run ? ['Weft', ort.run / weft.run] : ['ONNX Runtime', weft.run / ort.run];
  return [true, `${winner} runs it ${formatNumber(factor)} times as fast. The outputs agree, with ${difference}.`];
}

function rows({ weft, ort }: Race): string[][] {
  const row = (label: string, show: (lap: Lap) => string) => [
    label,
    ...[weft, ort].map((lap) => (typeof lap === 'string' ? '–' : show(lap))),
  ];
  return [
    row('Run', ({ run }) => formatTime(run)),
    row('Load and first run', ({ load }) => formatTime(load)),
    row('Runtime download', ({ runtimeBytes }) => formatBytes(runtimeBytes)),
    row('Version', ({ version }) => version),
  ];
}

function asText(race: Race): string {
  const { gpu, model, modelBytes, weft, ort } = race;
  const inputs = [weft, ort].find((lap) => typeof lap !== 'string')?.inputs ?? [];
  return [
    judge(race)[1],
    ...rows(race).map(([label, ours, theirs]) => `${label}: Weft ${ours}, ONNX Runtime ${theirs}`),
    `Model: ${model}, ${formatBytes(modelBytes)}`,
    `Inputs: ${inputs.join('; ')}`,
    `GPU: ${gpu.name}${gpu.software ? ' (software)' : ''}, with ${gpu.features.join(', ') || 'no optional feature'}`,
    `Browser: ${navigator.userAgent}`,
  ].join('\n');
}

export function showRace(race: Race): HTMLElement[] {
  const text = asText(race);
  const copy = element('button', 'quiet', 'Copy as text');
  // Where the clipboard is refused, the text is shown for the visitor to select.
  copy.onclick = () =>
    navigator.clipboard.writeText(text).then(
      () => copy.replaceChildren('Copied'),
      () => copy.replaceWith(element('pre', '', text)),
    );
  const premise = `${race.model} is ${formatBytes(race.modelBytes)} for both. A run is the median time from inputs to outputs on the CPU. A later race loads sooner, since drivers keep compiled shaders.`;
  const figures = table('compact race', ['', 'Weft', 'ONNX Runtime'], rows(race));
  return [notice(...judge(race)), element('div', 'panel scroll', figures), element('p', 'note', premise), copy];
}

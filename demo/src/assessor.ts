import { type Assessment, assess } from 'weft-onnx';
import { Activity } from './activity.js';
import { byId, element, figures, table } from './dom.js';
import { formatBytes, formatNumber, formatTime } from './format.js';

const ADVICE = 'Paste the address of an ONNX file on a server that lets other sites read it, as Hugging Face does.';
const BLOCKERS_SHOWN = 50;

/** People copy the address of a file's page, where "resolve" would give the file. */
const fileAddress = (pasted: string) =>
  pasted.replace(/^(https:\/\/huggingface\.co\/[^/]+\/[^/]+)\/blob\//, '$1/resolve/');
const fileName = ({ model }: Assessment) =>
  model
    .replace(/[?#].*/, '')
    .split('/')
    .pop() ?? model;

function tiles(result: Assessment): HTMLElement {
  const entries: Record<string, string> = {};
  const add = (label: string, figure: keyof Assessment['basis'], format: (value: number) => string) => {
    const value = result[figure];
    if (value !== undefined) entries[`${label} · ${result.basis[figure]}`] = format(value);
  };
  add('Download', 'downloadBytes', formatBytes);
  add('GPU memory', 'totalBytes', formatBytes);
  if (result.tokensPerSecond === undefined) {
    add('First run', 'firstRunMs', formatTime);
    add('Steady run', 'runMs', formatTime);
  }
  add('Cache a token', 'cacheBytesPerToken', formatBytes);
  add('First token', 'firstTokenMs', formatTime);
  add('Tokens a second', 'tokensPerSecond', formatNumber);
  add('Largest batch', 'largestBatch', formatNumber);
  add('Largest context', 'largestContext', formatNumber);
  return figures(entries);
}

function ranking(variants: Assessment[]): HTMLElement {
  const rows = variants.map((variant) => [
    fileName(variant),
    variant.runs ? 'yes' : 'no',
    formatBytes(variant.downloadBytes),
    variant.totalBytes === undefined ? '–' : formatBytes(variant.totalBytes),
    variant.runMs === undefined ? '–' : formatTime(variant.runMs),
  ]);
  return table('', ['Variant, best first', 'Runs', 'Download', 'GPU memory', 'Steady run'], rows);
}

function premises({ dims, hints, notes, fetched }: Assessment): string {
  const sizes = Object.entries(dims).map(([name, size]) => `${name} = ${size}`);
  return [
    `Read ${formatBytes(fetched.bytes)} in ${fetched.roundTrips} round trip${fetched.roundTrips === 1 ? '' : 's'}.`,
    ...(sizes.length > 0 ? [`Sizes: ${sizes.join(', ')}.`] : []),
    ...hints.map(
      ({ node, meaning, value }) => `The weights decide the ${meaning} in ${node}; it was taken as ${value}.`,
    ),
    ...notes.map((note) => `Note: ${note}.`),
  ].join(' ');
}

function show(result: Assessment): void {
  const panel = (content: HTMLElement) => element('div', 'panel scroll', content);
  const byNode = result.blockers
    .slice(0, BLOCKERS_SHOWN)
    .map(({ node, op, message }) => [node ?? '–', op ?? '–', message]);
  const verdict = element('p', `notice ${result.runs ? 'hardware' : 'error'}`, element('strong', '', result.verdict));
  byId('assessment').replaceChildren(
    verdict,
    tiles(result),
    ...(byNode.length > 0 ? [panel(table('blockers', ['Node', 'Operator', 'Why not'], byNode))] : []),
    ...(result.variants ? [panel(ranking(result.variants))] : []),
    element('p', 'note', premises(result)),
  );
}

export function startAssessor(): void {
  const activity = new Activity('assess');
  const field = (id: string) => byId<HTMLInputElement>(`assess-${id}`).value;
  byId('assess').addEventListener('submit', (event) => {
    event.preventDefault();
    activity.perform(async () => {
      byId('assessment').replaceChildren();
      activity.progress('Reading the graph, and timing its kernels…');
      const profile = field('device') as '' | 'phone' | 'old-desktop';
      const sizes = { tokens: Number(field('tokens')), imageSize: Number(field('image-size')) };
      show(await assess(field('urls').trim().split(/\s+/).map(fileAddress), { ...sizes, ...(profile && { profile }) }));
    }, ADVICE);
  });
}

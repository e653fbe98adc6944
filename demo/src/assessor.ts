import { type Assessment, type AssessOptions, assess } from 'weft-onnx';
import { Activity } from './activity.js';
import { parseAddress, shortNames } from './addresses.js';
import { byId, element, figures, notice, onSubmit, table } from './dom.js';
import { formatBytes, formatNumber, formatTime, messageOf } from './format.js';
import { HUB } from './model-files.js';

const ADVICE = 'Paste the address of an ONNX file on a server that lets other sites read it, as Hugging Face does.';
const QUICK_MODEL = `${HUB}/Xenova/all-MiniLM-L6-v2/resolve/main/onnx/model.onnx`;
const BLOCKERS_SHOWN = 50;

interface Unread {
  name: string;
  message: string;
}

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

function ranking(variants: Assessment[], unread: Unread[]): HTMLElement {
  const why = (text: string) => Object.assign(element('td', 'why', text), { colSpan: 3 });
  const rows = variants.map(({ model, dtype, runs, blockers, downloadBytes, totalBytes = 0, runMs }) => {
    const name = dtype ? `${model.replace('hf:', '')} in ${dtype}` : model;
    if (!runs) return [name, why(`Will not run: ${blockers[0]?.message}`)];
    return [name, formatBytes(downloadBytes), formatBytes(totalBytes), runMs === undefined ? '–' : formatTime(runMs)];
  });
  const failures = unread.map(({ name, message }) => [name, why(message)]);
  return table(
    'compact ranking',
    ['Variant, best first', 'Download', 'GPU memory', 'Steady run'],
    [...rows, ...failures],
  );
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

/** The verdict and its figures. */
export const summary = (result: Assessment): HTMLElement[] => [notice(result.runs, result.verdict), tiles(result)];

function show(result: Assessment, unread: Unread[]): void {
  const panel = (content: HTMLElement) => element('div', 'panel scroll', content);
  const byNode = result.blockers
    .slice(0, BLOCKERS_SHOWN)
    .map(({ node, op, message }) => [node ?? '–', op ?? '–', message]);
  byId('assessment').replaceChildren(
    ...summary(result),
    ...(byNode.length > 0 ? [panel(table('compact blockers', ['Node', 'Operator', 'Why not'], byNode))] : []),
    ...(result.variants || unread.length > 0 ? [panel(ranking(result.variants ?? [result], unread))] : []),
    element('p', 'note', premises(result)),
  );
}

/** Each is read on its own, so that one that cannot be spoils nothing. Their weightless copies are then ranked. */
async function assessSeveral(addresses: string[], options: AssessOptions): Promise<[Assessment, Unread[]]> {
  const names = shortNames(addresses);
  const unread: Unread[] = [];
  const fetched = { bytes: 0, requests: 0, roundTrips: 0 };
  const read = async (address: string, i: number) => {
    const name = names[i] ?? address;
    try {
      const planned = await assess(address, { ...options, planOnly: true, weightless: true });
      fetched.bytes += planned.fetched.bytes;
      fetched.roundTrips += planned.fetched.roundTrips;
      return [planned.weightless && !planned.dtype ? new File([planned.weightless.slice()], name) : address];
    } catch (error) {
      unread.push({ name, message: messageOf(error) });
      return [];
    }
  };
  const models = (await Promise.all(addresses.map(read))).flat();
  if (models.length === 0) throw new Error(unread[0]?.message);
  return [{ ...(await assess(models, options)), fetched }, unread];
}

/** Gives a function that assesses an address. */
export function startAssessor(): (address: string) => void {
  const activity = new Activity('assess');
  const field = (id: string) => byId<HTMLInputElement>(`assess-${id}`);

  const submit = () =>
    activity.perform(async (signal) => {
      byId('assessment').replaceChildren();
      const [first, ...more] = field('urls').value.split(/\s+/).filter(Boolean).map(parseAddress);
      if (!first) throw new Error('There is no address in the box.');
      activity.progress('Reading the graph, and timing its kernels…');
      const profile = field('device').value as '' | 'phone' | 'old-desktop';
      const sizes = { tokens: Number(field('tokens').value), imageSize: Number(field('image-size').value) };
      const options = { ...sizes, signal, ...(profile && { profile }) };
      const [result, unread] =
        more.length > 0 ? await assessSeveral([first, ...more], options) : [await assess(first, options), []];
      show(result, unread);
    }, ADVICE);

  function assessAddress(address: string): void {
    field('urls').value = address;
    submit();
  }

  onSubmit('assess', submit);
  const quick = byId<HTMLButtonElement>('quick');
  quick.disabled = false;
  quick.addEventListener('click', () => {
    field('tokens').value = '32';
    assessAddress(QUICK_MODEL);
    byId('assess-section').scrollIntoView();
  });
  return assessAddress;
}

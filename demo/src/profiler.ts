import { type Feeds, type FileLike, InferenceSession } from 'weft-onnx';
import { Activity } from './activity.js';
import { byId } from './dom.js';
import { formatBytes } from './format.js';
import { showInputs } from './inputs.js';
import { measure } from './measure.js';
import { report } from './report.js';

interface Choice {
  name: string;
  model: FileLike;
  externalData?: { path: string; data: File }[];
}

const SAMPLE: Choice = {
  name: 'all-MiniLM-L6-v2',
  model: 'https://huggingface.co/Xenova/all-MiniLM-L6-v2/resolve/main/onnx/model.onnx',
};
const FILES_ADVICE = 'Drop one ONNX file, together with all of its external data files.';

function chooseModel(files: File[]): Choice {
  const models = files.length === 1 ? files : files.filter(({ name }) => /\.onnx$/i.test(name));
  const [model] = models;
  if (!model || models.length > 1) throw new Error(`${models.length} of these ${files.length} files end in .onnx.`);
  const externalData = files.filter((file) => file !== model).map((data) => ({ path: data.name, data }));
  return { name: model.name, model, externalData };
}

export function startProfiler(): void {
  const activity = new Activity('profile');
  let session: InferenceSession | undefined;
  let generateFeeds: (() => Feeds) | undefined;

  async function load({ name, model, externalData = [] }: Choice): Promise<void> {
    activity.progress(`Loading ${name}…`);
    await session?.release();
    session = await InferenceSession.create(model, {
      externalData,
      onProgress: ({ loaded, total }) =>
        activity.progress(`Loading ${name}: ${formatBytes(loaded)} of ${formatBytes(total)}`, loaded / total),
    });
    generateFeeds = showInputs(session.inputMetadata);
    byId('model-name').textContent = name;
    byId('inputs').hidden = false;
  }

  function profile(): Promise<void> {
    return activity.perform(async () => {
      if (!session || !generateFeeds) return;
      activity.progress('Running and timing each kernel…');
      byId('report').replaceChildren();
      byId('report').replaceChildren(...report(await measure(session, generateFeeds())));
    }, 'Check that the dimensions and values above suit this model.');
  }

  async function open(choose: () => Choice, advice: string): Promise<void> {
    let isLoaded = false;
    await activity.perform(async () => {
      byId('inputs').hidden = true;
      byId('report').replaceChildren();
      await load(choose());
      isLoaded = true;
    }, advice);
    if (isLoaded) await profile();
  }

  function openFiles(list: FileList | null | undefined): void {
    const files = Array.from(list ?? []);
    if (files.length > 0) open(() => chooseModel(files), FILES_ADVICE);
  }

  const picker = byId<HTMLInputElement>('files');
  picker.addEventListener('change', () => {
    openFiles(picker.files);
    picker.value = '';
  });
  for (const type of ['dragover', 'dragleave', 'drop']) {
    addEventListener(type, () => byId('drop').classList.toggle('over', type === 'dragover'));
  }
  addEventListener('drop', (event) => openFiles(event.dataTransfer?.files));
  byId('sample').addEventListener('click', () => open(() => SAMPLE, 'Check that huggingface.co can be reached.'));
  byId('inputs').addEventListener('submit', (event) => {
    event.preventDefault();
    profile();
  });
}

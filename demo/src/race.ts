import { assess, type DeviceDescription } from 'weft-onnx';
import { Activity } from './activity.js';
import { byId, onSubmit } from './dom.js';
import { messageOf } from './format.js';
import { InWorker } from './in-worker.js';
import {
  chooseModel,
  download,
  FILES_ADVICE,
  type FilesHandler,
  HUB_ADVICE,
  type ModelFiles,
  onPicked,
} from './model-files.js';
import { showRace } from './race-result.js';
import type { Contestant } from './workers/contestant.js';

const startWeft = () => new Worker(new URL('./workers/race-weft.ts', import.meta.url), { type: 'module' });
const startOrt = () => new Worker(new URL('./workers/race-ort.ts', import.meta.url), { type: 'module' });

export function startRace(gpu: DeviceDescription): FilesHandler {
  const activity = new Activity('race');
  // ONNX Runtime needs this feature for the first model.
  if (!gpu.features.includes('shader-f16')) byId<HTMLSelectElement>('race-model').selectedIndex = 1;

  async function race(files: ModelFiles, signal: AbortSignal): Promise<void> {
    activity.progress('Working out the sizes of its inputs…');
    const { dims } = await assess(files.model, { planOnly: true, tokens: 32, imageSize: 224, signal });
    async function lap(name: string, start: () => Worker) {
      activity.progress(`${name} is loading and running the model…`);
      const side = new InWorker<Contestant>(start);
      const result = await side.use(signal, (api) => api.race(files, dims)).catch(messageOf);
      side.stop();
      signal.throwIfAborted();
      return result;
    }
    const [weft, ort] = [await lap('Weft', startWeft), await lap('ONNX Runtime', startOrt)];
    const modelBytes = files.externalData.reduce((sum, { data }) => sum + data.size, files.model.size);
    byId('race-result').replaceChildren(...showRace({ gpu, model: files.name, modelBytes, weft, ort }));
  }

  function open(choose: (signal: AbortSignal) => Promise<ModelFiles>, advice: string): void {
    byId('race-result').replaceChildren();
    activity.perform(async (signal) => race(await choose(signal), signal), advice);
  }

  const openFiles: FilesHandler = (files) => open(async () => chooseModel(files()), FILES_ADVICE);
  onPicked('race-files', openFiles);
  onSubmit('race', () =>
    open((signal) => download(byId<HTMLSelectElement>('race-model').value, activity, signal), HUB_ADVICE),
  );
  return openFiles;
}

import { type Feeds, InferenceSession } from 'weft-onnx';
import { Activity } from './activity.js';
import { byId, onSubmit } from './dom.js';
import { showInputs } from './inputs.js';
import { measure } from './measure.js';
import {
  chooseModel,
  download,
  FILES_ADVICE,
  type FilesHandler,
  HUB_ADVICE,
  type ModelFiles,
  onPicked,
} from './model-files.js';
import { report } from './report.js';

const SAMPLE = 'Xenova/all-MiniLM-L6-v2/resolve/main/onnx/model.onnx';
const SIZES_ADVICE = 'Check that the dimensions and values above suit this model.';

export function startProfiler(): FilesHandler {
  const activity = new Activity('profile');
  let chosen: { files: ModelFiles; makeFeeds: () => Feeds } | undefined;

  /** Each profile has a session of its own, so that its peak of memory owes nothing to an earlier one. */
  function load({ name, model, externalData }: ModelFiles, signal: AbortSignal): Promise<InferenceSession> {
    activity.progress(`Loading ${name}…`);
    // With a provider named, even a model of one node runs on the GPU.
    return InferenceSession.create(model, { externalData, signal, executionProviders: ['webgpu'], repeatable: true });
  }

  function profile(loaded?: InferenceSession): Promise<void> {
    return activity.perform(async (signal) => {
      byId('report').replaceChildren();
      if (!chosen) return;
      const { files, makeFeeds } = chosen;
      const session = loaded ?? (await load(files, signal));
      try {
        activity.progress('Running and timing each kernel…');
        byId('report').replaceChildren(...report(await measure(session, makeFeeds(), signal)));
      } finally {
        await session.release();
      }
    }, SIZES_ADVICE);
  }

  function open(choose: (signal: AbortSignal) => Promise<ModelFiles>, advice: string): void {
    activity.perform(async (signal) => {
      byId('inputs').hidden = true;
      byId('report').replaceChildren();
      const files = await choose(signal);
      const session = await load(files, signal);
      chosen = { files, makeFeeds: showInputs(session.inputMetadata) };
      byId('model-name').textContent = files.name;
      byId('inputs').hidden = false;
      profile(session);
    }, advice);
  }

  const openFiles: FilesHandler = (files) => open(async () => chooseModel(files()), FILES_ADVICE);
  onPicked('files', openFiles);
  byId('sample').addEventListener('click', () => open((signal) => download(SAMPLE, activity, signal), HUB_ADVICE));
  onSubmit('inputs', () => profile());
  return openFiles;
}

import { env } from '@huggingface/transformers';
import { KokoroTTS } from 'kokoro-js';

/** Speaks with kokoro-js, and gives the sound with the feeds that made it. */
export async function perform({ folder, model, options, text, speed }) {
  Object.assign(env, { localModelPath: folder, allowLocalModels: true, allowRemoteModels: false });
  env.useBrowserCache = false;
  const kokoro = await KokoroTTS.from_pretrained(model, options);

  const feeds = {};
  const forward = kokoro.model;
  kokoro.model = (tensors) => {
    for (const [name, { type, dims, data }] of Object.entries(tensors)) {
      feeds[name] = { type, dims, data: Array.from(data, Number) };
    }
    return forward(tensors);
  };
  const { audio } = await kokoro.generate(text, { speed });
  return { runtimes: Object.keys(env.backends.onnx.versions), feeds, audio: [...audio] };
}

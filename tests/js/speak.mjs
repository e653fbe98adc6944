// For tests/models/test_kokoro_js.py: speaks with kokoro-js, and prints the sound with the feeds that made it.
import { env } from '@huggingface/transformers';
import { KokoroTTS } from 'kokoro-js';

const { folder, model, options, text } = JSON.parse(process.argv[2]);
Object.assign(env, { localModelPath: folder, allowRemoteModels: false });
const kokoro = await KokoroTTS.from_pretrained(model, options);

const feeds = {};
const forward = kokoro.model;
kokoro.model = (tensors) => {
  for (const [name, { type, dims, data }] of Object.entries(tensors)) {
    feeds[name] = { type, dims, data: Array.from(data, Number) };
  }
  return forward(tensors);
};
const { audio } = await kokoro.generate(text);
console.log(JSON.stringify({ runtimes: Object.keys(env.backends.onnx.versions), feeds, audio: [...audio] }));

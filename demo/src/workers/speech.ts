import { expose } from 'comlink';
import { type GenerateOptions, KokoroTTS } from 'kokoro-js';
import type { InferenceSession } from 'weft-onnx';
import { loadPretrained, type OnDownload } from './pretrained.js';

const MODEL = 'onnx-community/Kokoro-82M-v1.0-ONNX';

export type Weights = 'fp32' | 'q8';
export type Voice = NonNullable<GenerateOptions['voice']>;

let kokoro: KokoroTTS | undefined;

const speaker = {
  async speak(text: string, voice: Voice, dtype: Weights, onDownload: OnDownload) {
    const isFirst = !kokoro;
    kokoro ??= await loadPretrained(MODEL, onDownload, (onProgress) =>
      KokoroTTS.from_pretrained(MODEL, { dtype, device: 'webgpu', progress_callback: onProgress }),
    );
    const start = performance.now();
    const speech = await kokoro.generate(text, { voice });
    const elapsed = performance.now() - start;
    const stats = (kokoro.model.sessions.model as InferenceSession).stats();
    const duration = (1000 * speech.audio.length) / speech.sampling_rate;
    return { samples: speech.audio, file: speech.toBlob(), duration, elapsed, isFirst, stats };
  },
};

export type Speaker = typeof speaker;
expose(speaker);

import type { GenerateOptions, KokoroTTS } from 'kokoro-js';
import type { InferenceSession } from 'weft-onnx';
import { Activity } from './activity.js';
import { waveform } from './charts.js';
import { byId, figures } from './dom.js';
import { formatBytes, formatNumber, formatTime } from './format.js';

const MODEL = 'onnx-community/Kokoro-82M-v1.0-ONNX';

type Weights = 'fp32' | 'q8';
type Voice = NonNullable<GenerateOptions['voice']>;

async function loadKokoro(dtype: Weights, activity: Activity): Promise<KokoroTTS> {
  activity.progress('Fetching Kokoro…');
  const { KokoroTTS } = await import('kokoro-js');
  return KokoroTTS.from_pretrained(MODEL, {
    dtype,
    device: 'webgpu',
    progress_callback(event) {
      if (!('file' in event) || !event.file.endsWith('.onnx')) return;
      if (event.status === 'done') activity.progress('Compiling Kokoro for your GPU…');
      if (event.status !== 'progress') return;
      const { loaded, total } = event;
      activity.progress(`Downloading Kokoro: ${formatBytes(loaded)} of ${formatBytes(total)}`, loaded / total);
    },
  });
}

export function startSpeech(): void {
  const activity = new Activity('speech');
  const player = byId<HTMLAudioElement>('player');
  let loaded: { weights: Weights; kokoro: KokoroTTS } | undefined;

  async function speak(): Promise<void> {
    const weights = byId<HTMLSelectElement>('weights').value as Weights;
    if (loaded?.weights !== weights) {
      await loaded?.kokoro.model.dispose();
      loaded = undefined;
    }
    const isFirst = !loaded;
    loaded ??= { weights, kokoro: await loadKokoro(weights, activity) };

    activity.progress(isFirst ? 'Speaking. The first sentence also compiles shaders…' : 'Speaking…');
    const voice = byId<HTMLSelectElement>('voice').value as Voice;
    const start = performance.now();
    const speech = await loaded.kokoro.generate(byId<HTMLTextAreaElement>('sentence').value, { voice });
    const elapsed = performance.now() - start;

    const duration = (1000 * speech.audio.length) / speech.sampling_rate;
    const { dispatches, peakBytes } = (loaded.kokoro.model.sessions.model as InferenceSession).stats();
    byId('waveform').replaceChildren(waveform(speech.audio));
    byId('speech-figures').replaceChildren(
      figures({
        Speech: formatTime(duration),
        [isFirst ? 'First run' : 'Made in']: formatTime(elapsed),
        'Against real time': `${formatNumber(duration / elapsed)}×`,
        Dispatches: dispatches.toLocaleString('en'),
        'Peak GPU memory': formatBytes(peakBytes),
      }),
    );
    byId('speech-result').hidden = false;
    URL.revokeObjectURL(player.src);
    player.src = URL.createObjectURL(speech.toBlob());
    // If the browser refuses to play unasked, the player's own button remains.
    player.play().catch(() => undefined);
  }

  function followPlayer(): void {
    byId('waveform').style.setProperty('--played', `${(100 * player.currentTime) / (player.duration || 1)}%`);
    if (!player.paused) requestAnimationFrame(followPlayer);
  }

  for (const type of ['play', 'seeked']) player.addEventListener(type, followPlayer);
  byId('speech').addEventListener('submit', (event) => {
    event.preventDefault();
    // After one failure, transformers.js repeats that error for every later call on the page.
    activity.perform(speak, 'Check that huggingface.co can be reached, then reload the page.');
  });
}

import { proxy } from 'comlink';
import { Activity } from './activity.js';
import { waveform } from './charts.js';
import { byId, figures, onSubmit } from './dom.js';
import { formatBytes, formatNumber, formatTime } from './format.js';
import { InWorker } from './in-worker.js';
import { HUB_ADVICE } from './model-files.js';
import type { Speaker, Voice, Weights } from './workers/speech.js';

export function startSpeech(): void {
  const activity = new Activity('speech');
  const player = byId<HTMLAudioElement>('player');
  const speaker = new InWorker<Speaker>(
    () => new Worker(new URL('./workers/speech.ts', import.meta.url), { type: 'module' }),
  );
  const value = (id: string) => byId<HTMLInputElement>(id).value;
  const onDownload = activity.loading('Kokoro');

  async function speak(signal: AbortSignal): Promise<void> {
    activity.progress('Speaking…');
    const { samples, file, duration, elapsed, isFirst, stats } = await speaker.use(signal, (api) =>
      api.speak(value('sentence'), value('voice') as Voice, value('weights') as Weights, proxy(onDownload)),
    );
    const { dispatches, peakBytes } = stats;
    byId('waveform').replaceChildren(waveform(samples));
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
    player.src = URL.createObjectURL(file);
    // If the browser refuses to play unasked, the player's own button remains.
    player.play().catch(() => undefined);
  }

  function followPlayer(): void {
    byId('waveform').style.setProperty('--played', `${(100 * player.currentTime) / (player.duration || 1)}%`);
    if (!player.paused) requestAnimationFrame(followPlayer);
  }

  for (const type of ['play', 'seeked']) player.addEventListener(type, followPlayer);
  byId('weights').addEventListener('change', () => speaker.stop());
  onSubmit('speech', () => activity.perform(speak, HUB_ADVICE));
}

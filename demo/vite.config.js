import { manual } from './manual.js';

export default {
  base: './',
  plugins: [manual()],
  worker: { format: 'es' },
  // kokoro-js brings a 1.3 MB phonemizer, in a chunk that loads only for speech.
  build: { chunkSizeWarningLimit: 3000, rolldownOptions: { checks: { bundlerTimings: false } } },
};

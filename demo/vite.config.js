export default {
  base: './',
  // kokoro-js brings a 1.3 MB phonemizer, in a chunk that loads only for speech.
  build: { chunkSizeWarningLimit: 3000, rolldownOptions: { checks: { bundlerTimings: false } } },
};

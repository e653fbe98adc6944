// This library loads its runtime with `require`.
import { NonRealTimeVAD } from '@ricky0123/vad-web';
import * as ort from 'onnxruntime-web';
import { step } from './step.mjs';

/** Runs the model in the page and in a worker. */
export function perform(request) {
  globalThis.NonRealTimeVAD = NonRealTimeVAD;
  const worker = new Worker(new URL('./worker.mjs', import.meta.url), { type: 'module' });
  const answer = new Promise((resolve) => {
    worker.onmessage = worker.onerror = (event) => resolve(event.data ?? event.message);
  });
  worker.postMessage(request);
  return Promise.all([step(ort, request), answer]);
}

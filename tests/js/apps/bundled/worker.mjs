import * as ort from 'onnxruntime-web';
import { step } from './step.mjs';

self.onmessage = async ({ data }) => postMessage(await step(ort, data).catch(String));

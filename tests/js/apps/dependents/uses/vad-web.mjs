import { NonRealTimeVAD } from '@ricky0123/vad-web';
import { loadVad } from '../common.mjs';

export async function load({ folder }) {
  const vad = await NonRealTimeVAD.new({
    modelURL: '/modules/@ricky0123/vad-web/dist/silero_vad_legacy.onnx',
    ortConfig({ env }) {
      env.wasm.wasmPaths = '/modules/onnxruntime-web/dist/';
    },
  });
  return loadVad(vad, folder);
}

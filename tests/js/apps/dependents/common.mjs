export const SENTENCES = ['A loom weaves cloth.', 'The weft crosses the warp.'];

export async function readJson(folder, name) {
  if (globalThis.location) return (await fetch(`${folder}${name}`)).json();
  const { readFileSync } = process.getBuiltinModule('node:fs');
  return JSON.parse(readFileSync(`${folder}/${name}`));
}

/** Keeps transformers.js off the network. On ONNX Runtime, it would fetch the wasm from a CDN. */
export function keepLocal(env, folder, wasmPaths) {
  Object.assign(env, { localModelPath: folder, allowLocalModels: true, allowRemoteModels: false });
  env.useBrowserCache = false;
  if (globalThis.location) env.backends.onnx.wasm.wasmPaths = wasmPaths;
}

export async function loadEncoder({ env, pipeline }, { folder, device }, wasmPaths) {
  keepLocal(env, folder, wasmPaths);
  const extract = await pipeline('feature-extraction', 'encoder', { quantized: false, dtype: 'fp32', device });
  return async () => ({ data: [...(await extract(SENTENCES, { pooling: 'mean', normalize: true })).data] });
}

/** Gives the segments of speech that a NonRealTimeVAD finds, and each frame's probability. */
export async function loadVad(vad, folder) {
  const audio = Float32Array.from(await readJson(folder, 'speech.json'));
  const { modelProcessFunc } = vad.frameProcessor;
  return async () => {
    const [data, segments] = [[], []];
    vad.frameProcessor.modelProcessFunc = async (frame) => {
      const probabilities = await modelProcessFunc(frame);
      data.push(probabilities.isSpeech);
      return probabilities;
    };
    for await (const { start, end } of vad.run(audio, 16000)) segments.push([start, end]);
    return { data, exact: segments };
  };
}

/** A sample of the alpha channel of an image in RGBA. */
export async function alphaOf(blob) {
  const pixels = new Uint8Array(await blob.arrayBuffer());
  return { data: [...pixels.filter((_, i) => i % 28 === 3)] };
}

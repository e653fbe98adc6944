// The test writes these two from the manual.
import { ort } from './choose-runtime.mjs';
import { transformers } from './choose-transformers.mjs';

const nameOf = ({ versions }) => (versions.weft ? 'weft' : 'ort');

export async function perform({ folder, step, decoder, prompt }) {
  const session = await ort.InferenceSession.create(`${folder}${step}`);
  const { y } = await session.run({ x: new ort.Tensor('float32', [41]) });

  const { env, AutoModelForCausalLM, Tensor } = transformers;
  Object.assign(env, { localModelPath: folder, allowLocalModels: true, allowRemoteModels: false });
  // ONNX Runtime then takes its wasm from the bundle, and not from a CDN.
  env.backends.onnx.wasm.wasmPaths = undefined;
  const model = await AutoModelForCausalLM.from_pretrained(decoder, { dtype: 'q4' });
  const row = (values) => new Tensor('int64', BigInt64Array.from(values, BigInt), [1, values.length]);
  const { logits } = await model({ input_ids: row(prompt), attention_mask: row(prompt.map(() => 1)) });
  return { runtimes: [nameOf(ort.env), nameOf(env.backends.onnx)], y: y.data[0], logits: { data: [...logits.data] } };
}

/** Embeds the sentences with the model in `folder`, using the given version of transformers.js. */
export async function embed({ env, pipeline }, { folder, model, sentences, options }) {
  Object.assign(env, { localModelPath: folder, allowLocalModels: true, allowRemoteModels: false });
  const extractor = await pipeline('feature-extraction', model, { dtype: 'fp32', ...options });
  const { dims, data } = await extractor(sentences);
  await extractor.dispose();
  return { runtime: Object.keys(env.backends.onnx.versions), dims, data: [...data] };
}

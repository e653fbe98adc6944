import { EmbeddingModel, FlagEmbedding } from 'fastembed';
import { SENTENCES } from '../../common.mjs';

export async function load({ folder }) {
  const files = { modelAbsoluteDirPath: `${folder}/encoder`, modelName: 'onnx/model.onnx' };
  const model = await FlagEmbedding.init({ model: EmbeddingModel.CUSTOM, ...files, maxLength: 32 });
  return async () => ({ data: (await model.embed(SENTENCES).next()).value.flatMap((vector) => [...vector]) });
}

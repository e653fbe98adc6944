import { DefaultEmbeddingFunction } from '@chroma-core/default-embed';
import { env } from '@huggingface/transformers';
import { keepLocal, SENTENCES } from '../../common.mjs';

export function load({ folder }) {
  keepLocal(env, folder);
  const embedder = new DefaultEmbeddingFunction({ modelName: 'encoder' });
  return async () => ({ data: (await embedder.generate(SENTENCES)).flat() });
}

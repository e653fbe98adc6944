import { env } from '@huggingface/transformers';
import { KokoroTTS } from 'kokoro-js';
import { keepLocal } from '../common.mjs';

export async function load({ folder }) {
  keepLocal(env, folder, '/modules/@huggingface/transformers/dist/');
  const kokoro = await KokoroTTS.from_pretrained('kokoro', { dtype: 'fp32' });
  return async () => ({ data: [...(await kokoro.generate('Hello.')).audio] });
}

import { readFileSync } from 'node:fs';
import { removeBackground } from '@imgly/background-removal-node';
import { alphaOf } from '../../common.mjs';

export function load({ folder }) {
  const publicPath = new URL('../../public/', import.meta.url).href;
  const config = { publicPath, model: 'small', output: { format: 'image/x-rgba8' } };
  const image = new Blob([readFileSync(`${folder}/text.png`)], { type: 'image/png' });
  return async () => alphaOf(await removeBackground(image, config));
}

import { preload, removeBackground } from '@imgly/background-removal';
import { alphaOf } from '../common.mjs';

export async function load({ folder }) {
  const config = { publicPath: `${location.origin}/app/`, model: 'isnet', output: { format: 'image/x-rgba8' } };
  await preload(config);
  const image = await (await fetch(`${folder}text.png`)).blob();
  return async () => alphaOf(await removeBackground(image, config));
}

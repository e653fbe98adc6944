// For bundlers in development. Vite's server moves this script to a folder of its own, away from the package's
// other files, but it tells where an imported one is.
import { type Assets, bundledAssets, installedAssets } from './platform/assets.js';
import { usePlatform } from './platform/platform.js';
import { web } from './platform/web.js';

async function findAssets(): Promise<Assets> {
  if (!import.meta.url.includes('/deps/')) return bundledAssets();
  // @ts-expect-error Only Vite runs this. A text file is the one kind that no other bundler trips over.
  const { default: path } = await import(/* webpackIgnore: true */ './here.txt?url');
  return installedAssets(new URL(path, location.href));
}

usePlatform(web(findAssets));

export * from './index.js';
export { default } from './index.js';

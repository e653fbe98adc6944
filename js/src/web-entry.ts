// For a page or a worker that loads the package as it lies in node_modules.
import { installedAssets } from './platform/assets.js';
import { usePlatform } from './platform/platform.js';
import { web } from './platform/web.js';

usePlatform(web(() => installedAssets(import.meta.url)));

export * from './index.js';
export { default } from './index.js';

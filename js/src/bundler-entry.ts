// For bundlers.
import { bundledAssets } from './platform/assets.js';
import { usePlatform } from './platform/platform.js';
import { web } from './platform/web.js';

usePlatform(web(bundledAssets));

export * from './index.js';
export { default } from './index.js';

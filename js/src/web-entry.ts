import { usePlatform } from './platform/platform.js';
import { web } from './platform/web.js';

usePlatform(web);

export * from './index.js';
export { default } from './index.js';

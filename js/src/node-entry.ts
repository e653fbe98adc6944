import { node } from './platform/node.js';
import { usePlatform } from './platform/platform.js';

usePlatform(node);

export * from './index.js';
export { default } from './index.js';

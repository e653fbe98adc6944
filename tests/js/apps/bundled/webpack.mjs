import { perform } from './perform.mjs';

globalThis.perform = perform;

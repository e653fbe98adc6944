// Whole models in Chromium, Firefox and Deno. Too slow for CI: `tools/test hosts`.
import { testInHosts } from '../hosts/check.mjs';

for (const name of ['minilm', 'resnet', 'decoder']) testInHosts(name);

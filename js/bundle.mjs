// Bundles js/src into js/dist. tools/build-js runs this.
import { readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const { version } = JSON.parse(readFileSync(here('../package.json'), 'utf8'));
const define = { WEFT_VERSION: JSON.stringify(version) };
const node = { platform: 'node', external: ['webgpu'] };

const bundle = (entry, output, options) =>
  build({
    entryPoints: [here(`src/${entry}`)],
    outfile: here(`dist/${output}`),
    bundle: true,
    format: 'esm',
    target: 'es2022',
    define,
    ...options,
  });

await Promise.all([
  // transformers.js loads its runtime with require, even from its ES module.
  bundle('node-entry.ts', 'index.cjs', {
    ...node,
    format: 'cjs',
    define: { ...define, 'import.meta.url': 'importMetaUrl' },
    banner: { js: `'use strict';\nconst importMetaUrl = require('node:url').pathToFileURL(__filename).href;` },
  }),
  bundle('web-entry.ts', 'web.mjs', { platform: 'browser' }),
  bundle('cli.ts', 'cli.js', node),
]);

writeFileSync(
  here('dist/index.mjs'),
  `import weft from './index.cjs';
export const { InferenceSession, Tensor, env, devices, assess } = weft;
export default weft.default;
`,
);

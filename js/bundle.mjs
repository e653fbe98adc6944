// Bundles js/src into js/dist. tools/build-js runs this.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const { version } = JSON.parse(readFileSync(here('../package.json'), 'utf8'));
const define = { WEFT_VERSION: JSON.stringify(version) };
const node = { platform: 'node', external: ['webgpu', 'weft-ort-*', 'onnxruntime-*'] };
const ORT_NOTICE = '/*! Holds code of ONNX Runtime: Copyright (c) Microsoft Corporation, MIT License. */';
const forBundlers = { external: ['onnxruntime-common', './here.txt?url'] };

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
  bundle('web-entry.ts', 'web.mjs', { banner: { js: ORT_NOTICE }, minify: true }),
  bundle('bundler-entry.ts', 'bundler.mjs', forBundlers),
  bundle('development-entry.ts', 'development.mjs', forBundlers),
  bundle('cli.ts', 'cli.js', node),
]);

// A bundler that renders a page on the server must leave the native addons out, and takes this copy. The other stays
// unmarked, so that the tools which gather a server's files find them.
const ADDON_LOADS = /\b(import|require)\((?="(webgpu|weft-ort-node|weft-ort-web|onnxruntime-node)"\))/g;
const forNode = readFileSync(here('dist/index.cjs'), 'utf8');
writeFileSync(here('dist/server.cjs'), forNode.replace(ADDON_LOADS, '$1(/* webpackIgnore: true */ '));

for (const name of ['index', 'server']) {
  writeFileSync(
    here(`dist/${name}.mjs`),
    `import weft from './${name}.cjs';
export const { InferenceSession, Tensor, env, devices, assess, generateOnGpu, listSupportedBackends } = weft;
export default weft.default;
`,
  );
}

writeFileSync(here('dist/here.txt'), '// development.mjs asks Vite where this file is.\n');

// ONNX Runtime exports no path to the first of these, and many servers do not know that .mjs is JavaScript.
const ortScripts = { 'ort-script.js': 'ort.wasm.min.mjs', 'ort-glue.js': 'ort-wasm-simd-threaded.mjs' };
// Only Node reaches this top-level await, which webpack's minifier refuses in a .js file.
const NODE_THREAD_CHECK = /if\(isNode\)isPthread=\(await [^;]*;/;
for (const [name, original] of Object.entries(ortScripts)) {
  const code = readFileSync(here(`../node_modules/weft-ort-web/dist/${original}`), 'utf8');
  const forPages = code.replace(/^\/\/# sourceMappingURL=.*/m, '').replace(NODE_THREAD_CHECK, '');
  writeFileSync(here(`dist/${name}`), `${ORT_NOTICE}\n${forPages}`);
}

// Apps import or copy ONNX Runtime's wasm files to tell it where they are. Weft reads none, so empty modules will do.
mkdirSync(here('../dist'), { recursive: true });
for (const build of ['', '.jsep', '.jspi', '.asyncify']) {
  writeFileSync(here(`../dist/ort-wasm-simd-threaded${build}.wasm`), '\0asm\x01\0\0\0');
  writeFileSync(here(`../dist/ort-wasm-simd-threaded${build}.mjs`), 'export default undefined;\n');
}

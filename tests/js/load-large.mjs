// Runs test_external_data.py's model in Node or Chromium, and prints how far wasm memory grew.
import { join } from 'node:path';
import { openPage, root, serve } from './support.mjs';

async function measure([packageUrl, modelUrl]) {
  let memory;
  for (const name of ['instantiate', 'instantiateStreaming']) {
    const original = WebAssembly[name];
    WebAssembly[name] = async (...given) => {
      const made = await original(...given);
      memory = made.instance?.exports.memory ?? memory;
      return made;
    };
  }
  const { InferenceSession, Tensor } = await import(packageUrl);
  const picked = globalThis.document?.querySelector('input').files ?? [];
  const externalData = Array.from(picked, (file) => ({ path: file.name, data: file }));
  const session = await InferenceSession.create(modelUrl, { externalData });
  const { y } = await session.run({ x: new Tensor('int32', [-1]) });
  return { last: y.data.at(-1), weightBytes: session.stats().weightBytes, wasmBytes: memory.buffer.byteLength };
}

async function inChromium(folder) {
  const server = await serve({ dist: join(root, 'js/dist'), folder });
  const { page, close } = await openPage(server.url);
  try {
    await page.setContent('<input type="file">');
    await page.setInputFiles('input', join(folder, 'weights0.bin'));
    return await page.evaluate(measure, ['/dist/web.mjs', '/folder/model.onnx']);
  } finally {
    await close().finally(server.close);
  }
}

const [where, folder] = process.argv.slice(2);
const inNode = () => measure([join(root, 'js/dist/index.mjs'), join(folder, 'model.onnx')]);
console.log(JSON.stringify(await (where === 'node' ? inNode() : inChromium(folder))));

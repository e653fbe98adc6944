import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { assertClose, fixtures, linearCase, openPage, root, serve } from './support.mjs';

const minilm = fixtures('minilm');
const common = join(root, 'node_modules/onnxruntime-common/dist/esm');
const server = await serve({ dist: join(root, 'js/dist'), common, small: fixtures('small'), minilm });
const { page, close } = await openPage(server.url);
after(() => close().finally(server.close));

/** Gives the page `weft`, and `run`, which takes and gives tensors as plain arrays. */
async function prepare() {
  globalThis.weft = await import('/dist/web.mjs');
  globalThis.run = async (session, feeds) => {
    const tensors = Object.entries(feeds).map(([name, t]) => [name, new weft.Tensor(t.type, t.data, t.dims)]);
    const [output] = Object.values(await session.run(Object.fromEntries(tensors)));
    return { dims: output.dims, data: [...(await output.getData())] };
  };
}
await page.evaluate(prepare);

test('the adapter is SwiftShader, flagged as software', async () => {
  const [{ name, software }] = await page.evaluate(() => weft.devices());
  assert.match(name, /swiftshader/i);
  assert.equal(software, true);
});

test('loads from a URL, bytes and a Blob, with external data', async () => {
  const { feeds, y } = linearCase(3);
  const results = await page.evaluate(
    async (x) => {
      const blob = (name) => fetch(`/small/${encodeURIComponent(name)}`).then((response) => response.blob());
      const bytes = async (name) => (await blob(name)).bytes();
      const externalData = [{ path: 'weights #1.bin', data: await bytes('weights #1.bin') }];
      const sessions = await Promise.all([
        weft.InferenceSession.create('small/external.onnx'),
        weft.InferenceSession.create(await bytes('external.onnx'), { externalData, executionProviders: ['wasm'] }),
        weft.InferenceSession.create(await blob('linear.onnx'), { preferredOutputLocation: 'gpu-buffer' }),
      ]);
      return Promise.all(sessions.map((session) => run(session, { x })));
    },
    { ...feeds.x, data: [...feeds.x.data] },
  );
  assert.deepEqual(results, Array(3).fill({ dims: [3, 32], data: [...y] }));
});

test('float16 comes back as a Float16Array, though the adapter lacks shader-f16', async () => {
  const result = await page.evaluate(async () => {
    const session = await weft.InferenceSession.create('small/types.onnx');
    const feeds = session.inputMetadata.map(({ name, type }) => [name, new weft.Tensor(type, [1, 0, 1])]);
    const { data } = (await session.run(Object.fromEntries(feeds))).float16_out;
    return [data.constructor.name, ...data];
  });
  assert.deepEqual(result, ['Float16Array', 1, 0, 1, 1, 0, 1]);
});

test('MiniLM matches ONNX Runtime on real sentences', async () => {
  // SwiftShader takes long to compile a variant, and these two share one.
  const runs = JSON.parse(readFileSync(join(minilm, 'runs.json'))).slice(0, 2);
  const results = await page.evaluate(
    async (batches) => {
      const session = await weft.InferenceSession.create('minilm/onnx/model.onnx');
      return Promise.all(batches.map((feeds) => run(session, feeds)));
    },
    runs.map(({ feeds }) => feeds),
  );
  for (const [i, { outputs }] of runs.entries()) assertClose(results[i], outputs.last_hidden_state);
});

test('an image becomes a tensor, and a tensor an image', async () => {
  const result = await page.evaluate(async () => {
    const tensor = await weft.Tensor.fromImage(new ImageData(Uint8ClampedArray.of(255, 0, 51, 255), 1, 1));
    return [tensor.dims, [...tensor.toImageData().data], tensor.toDataURL().slice(0, 14)];
  });
  assert.deepEqual(result, [[1, 3, 1, 1], [255, 0, 51, 255], 'data:image/png']);
});

test('runs in a worker', async () => {
  const code = `import { InferenceSession, Tensor } from '${server.url}/dist/web.mjs';
    InferenceSession.create('${server.url}/small/step.onnx', { handOver: 'never' })
      .then((session) => session.run({ x: new Tensor('float32', [41]) }))
      .then(({ y }) => postMessage(y.data[0]), (error) => postMessage(error.message));`;
  const result = await page.evaluate((text) => {
    const worker = new Worker(URL.createObjectURL(new Blob([text], { type: 'text/javascript' })), { type: 'module' });
    return new Promise((resolve) => {
      worker.onmessage = worker.onerror = (event) => resolve(event.data ?? event.message);
    });
  }, code);
  assert.equal(result, 42);
});

test('a lost device is rebuilt', async () => {
  const result = await page.evaluate(async () => {
    const session = await weft.InferenceSession.create('small/step.onnx');
    weft.env.webgpu.device.destroy();
    return run(session, { x: { type: 'float32', data: [41] } });
  });
  assert.deepEqual(result.data, [42]);
});

test('the Node entry uses the WebGPU of the page, in a simulation of an Electron renderer with Node', async (t) => {
  const renderer = await page.context().browser().newPage();
  t.after(() => renderer.close());
  await renderer.goto(server.url);
  const result = await renderer.evaluate(async () => {
    globalThis.process = { type: 'renderer', release: { name: 'node' }, versions: { electron: '45.0.0' } };
    process.env = { WEFT_HAND_OVER: 'never' };
    const readFile = async (url) => (await fetch(url)).bytes();
    const modules = {
      'node:url': { pathToFileURL: (path) => new URL(path, location.href) },
      'node:fs': {},
      'onnxruntime-common': await import('/common/index.js'),
      'node:fs/promises': { readFile },
    };
    const module = { exports: {} };
    const source = await (await fetch('/dist/index.cjs')).text();
    new Function('module', 'require', '__filename', source)(module, (name) => modules[name], '/dist/index.cjs');
    const { InferenceSession, Tensor, env } = module.exports;
    const session = await InferenceSession.create(await readFile('/small/step.onnx'));
    const { y } = await session.run({ x: new Tensor('float32', [41]) });
    return [y.data[0], env.webgpu.device instanceof GPUDevice];
  });
  assert.deepEqual(result, [42, true]);
});

test('without WebGPU, devices() is empty and the error says what to do', async (t) => {
  const plain = await openPage(server.url, { webgpu: false });
  t.after(plain.close);
  await plain.page.evaluate(prepare);
  assert.deepEqual(await plain.page.evaluate(() => weft.devices()), []);
  const creating = plain.page.evaluate(() => weft.InferenceSession.create('small/step.onnx'));
  await assert.rejects(creating, /no WebGPU adapter was found; use a browser with WebGPU/);
});

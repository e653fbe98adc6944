// The demo page's profiler, built as tools/demo builds it. Speech is too slow on a software GPU.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { fixtures, openPage, root, serve } from './support.mjs';

const demo = join(root, 'demo');
execFileSync(join(demo, 'node_modules/.bin/vite'), ['build', '--logLevel=error'], { cwd: demo });
const small = fixtures('small');
const server = await serve({ demo: join(demo, 'dist'), small });
const url = `${server.url}/demo/index.html`;
const { page, close } = await openPage(url);
after(() => close().finally(server.close));
page.setDefaultTimeout(120_000);

const read = (name) => readFileSync(join(small, name), 'latin1');
const idle = () => page.locator('#files:enabled').waitFor({ state: 'attached' });

/** Drops files, given as names and their bytes in Latin-1, and waits for the page to be done with them. */
async function drop(files) {
  await idle();
  await page.evaluate((entries) => {
    const dataTransfer = new DataTransfer();
    for (const [name, text] of entries) {
      dataTransfer.items.add(new File([Uint8Array.from(text, (c) => c.charCodeAt(0))], name));
    }
    document.getElementById('drop').dispatchEvent(new DragEvent('drop', { dataTransfer, bubbles: true }));
  }, Object.entries(files));
  await idle();
}

async function profileWith(dimension, size) {
  await page.getByLabel(dimension, { exact: true }).fill(size);
  await page.getByRole('button', { name: 'Profile', exact: true }).click();
  await idle();
}

test('names the GPU, and says that it is a software one', async () => {
  await idle();
  assert.match(await page.innerText('#gpu'), /swiftshader.*\(software\)/i);
  assert.match(await page.innerText('#gpu-notice'), /software GPU/);
});

test('charts a model with external data, and follows its free dimension', async () => {
  await drop({ 'weights #1.bin': read('weights #1.bin'), 'external.onnx': read('external.onnx') });
  assert.match(await page.innerText('.kernels'), /\[1, 32\].*MatMul -> product/s);
  assert.match(await page.innerText('#report'), /Weights\s+8\.\d+ kB/);
  assert.equal(await page.locator('.columns:has(path)').count(), 2);
  await profileWith('batch', '7');
  assert.match(await page.innerText('.kernels'), /\[7, 32\]/);
  await profileWith('batch', '99999999');
  assert.match(await page.innerText('#profile-status'), /"x" would be \[99999999, 64\], too large/);
});

test('generates inputs of every type, for a file from the picker', async () => {
  await page.setInputFiles('#files', join(small, 'types.onnx'));
  await page.getByText('types.onnx', { exact: true }).waitFor();
  await idle();
  assert.equal(await page.innerText('#profile-status'), '');
  assert.match(await page.innerText('.kernels'), /Concat/);
});

test('names of files, nodes and dimensions stay text', async () => {
  // Names of the same length keep the file valid.
  await drop({ '<img src=x>.onnx': read('linear.onnx').replaceAll('product', '<img a>').replaceAll('batch', '<img>') });
  assert.equal(await page.innerText('#model-name'), '<img src=x>.onnx');
  assert.equal(await page.innerText('#dimensions'), '<img>');
  assert.match(await page.innerText('.kernels'), /MatMul -> <img a>/);
  assert.equal(await page.locator('main img').count(), 0);
});

test('bad files get an error in place of the charts, and the next file works', async () => {
  for (const [files, message] of [
    [{ '<img>.onnx': 'This is no model.' }, /<img>\.onnx/],
    [{ 'empty.onnx': '' }, /empty\.onnx/],
    [{ 'external.onnx': read('external.onnx') }, /keeps weights in "weights #1\.bin"/],
    [{ 'a.onnx': '', 'b.onnx': '' }, /2 of these 2 files end in \.onnx/],
  ]) {
    await drop(files);
    assert.match(await page.innerText('#profile-status [role=alert]'), message);
    assert.equal(await page.innerText('#report'), '');
  }
  await drop({ 'step.onnx': read('step.onnx') });
  assert.equal(await page.innerText('#profile-status'), '');
  assert.match(await page.innerText('.kernels'), /Add -> y/);
});

test('assesses pasted addresses, and says why one cannot be read', async () => {
  const paste = async (...names) => {
    await page.fill('#assess-urls', names.map((name) => `${server.url}/small/${name}`).join('\n'));
    await page.getByRole('button', { name: 'Assess' }).click();
    await page.locator('#assess-urls:enabled').waitFor();
  };
  await paste('linear.onnx', 'external.onnx');
  assert.match(await page.innerText('#assessment'), /Download .*will run on.*Steady run · .*external\.onnx/s);
  await paste('<img>.onnx');
  assert.match(await page.innerText('#assess-status [role=alert]'), /<img>\.onnx.*404/);
  assert.equal(await page.innerText('#assessment'), '');
});

test('without WebGPU, says so and offers nothing', async (t) => {
  const plain = await openPage(url, { webgpu: false });
  t.after(plain.close);
  assert.match(await plain.page.getByRole('alert').innerText(), /no WebGPU adapter\. Use a browser with WebGPU/);
  assert.equal(await plain.page.locator('button:enabled').count(), 0);
});

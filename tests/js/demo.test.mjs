import assert from 'node:assert/strict';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { DESKTOP, dropOn, hub, idle, isInView, PHONE, page, press, read, server, small, url } from './demo-site.mjs';
import { openPage } from './support.mjs';

const text = (selector) => page.innerText(selector);
const figure = (within, label) => page.locator(`${within} dt:has-text("${label}") + dd`).innerText();

async function onPhone(t) {
  await page.setViewportSize(PHONE);
  t.after(() => page.setViewportSize(DESKTOP));
}

describe('the first screen', () => {
  test('names the GPU, and says that it is a software one', async () => {
    await idle('profile');
    assert.match(await text('#gpu'), /swiftshader.*\(software\)/i);
    assert.match(await text('#gpu-notice'), /software GPU/);
  });

  test('says on a phone what Weft is, and offers the manual and something quick', async (t) => {
    await onPhone(t);
    assert.match(await text('.lead'), /runtime for ONNX models.*package/);
    for (const shown of ['.lead', '#quick', 'nav a:text("Manual")']) assert.ok(await isInView(shown), shown);
    const link = await page.locator('nav a:text("Manual")').evaluate(({ href }) => href);
    assert.match(await (await fetch(link)).text(), /<a href="docs\/install\.html">/);
    await press('Time a model on your GPU');
    await idle('assess');
    assert.match(await text('#assessment'), /will run on/);
  });

  test('without WebGPU, says so and offers nothing', async (t) => {
    const plain = await openPage(url, { webgpu: false });
    t.after(plain.close);
    assert.match(await plain.page.getByRole('alert').innerText(), /no WebGPU adapter\. Use a browser with WebGPU/);
    assert.equal(await plain.page.locator('button:enabled').count(), 0);
  });
});

describe('the profiler', () => {
  async function drop(files) {
    await dropOn('#drop', files);
    await idle('profile');
  }

  async function profileWith(dimension, size) {
    await page.getByLabel(dimension, { exact: true }).fill(size);
    await press('Profile');
    await idle('profile');
  }

  test('charts a model with external data, and follows its free dimension', async () => {
    await drop({ 'weights #1.bin': read('weights #1.bin'), 'external.onnx': read('external.onnx') });
    assert.match(await text('.kernels'), /\[1, 32\].*MatMul -> product/s);
    assert.match(await text('#report'), /Weights\s+8\.\d KiB/);
    assert.equal(await page.locator('.columns:has(path)').count(), 2);
    await profileWith('batch', '7');
    assert.match(await text('.kernels'), /\[7, 32\]/);
    await profileWith('batch', '99999999');
    assert.match(await text('#profile-status'), /"x" would be \[99999999, 64\], too large/);
  });

  test('a model of one node runs on the GPU, and its memory owes nothing to an earlier profile', async () => {
    await drop({ 'square.onnx': read('square.onnx') });
    const peak = await figure('#report', 'Peak GPU memory');
    assert.equal(await figure('#report', 'Dispatches'), '1');
    await profileWith('batch', '20000');
    assert.notEqual(await figure('#report', 'Peak GPU memory'), peak);
    await profileWith('batch', '1');
    assert.equal(await figure('#report', 'Peak GPU memory'), peak);
  });

  test('generates inputs of every type, for a file from the picker', async () => {
    await page.setInputFiles('#files', join(small, 'types.onnx'));
    await page.getByText('types.onnx', { exact: true }).waitFor();
    await idle('profile');
    assert.equal(await text('#profile-status'), '');
    assert.match(await text('.kernels'), /Concat/);
  });

  test('a press on a column gives its caption', async (t) => {
    await onPhone(t);
    const chart = page.locator('.columns').first();
    const captions = [];
    for (const x of [3, 35]) {
      await chart.locator('svg').evaluate((plot, offset) => {
        plot.dispatchEvent(new PointerEvent('pointerdown', { clientX: plot.getBoundingClientRect().left + offset }));
      }, x);
      captions.push(await chart.locator('.caption').innerText());
    }
    assert.deepEqual(
      captions.map((caption) => /#\d+/.exec(caption)[0]),
      ['#1', '#2'],
    );
  });

  test('names of files, nodes and dimensions stay text', async () => {
    // Names of the same length keep the file valid.
    await drop({
      '<img src=x>.onnx': read('linear.onnx').replaceAll('product', '<img a>').replaceAll('batch', '<img>'),
    });
    assert.equal(await text('#model-name'), '<img src=x>.onnx');
    assert.equal(await text('#dimensions'), '<img>');
    assert.match(await text('.kernels'), /MatMul -> <img a>/);
    assert.equal(await page.locator('main img').count(), 0);
  });

  test('bad files get an error in place of the charts', async () => {
    for (const [files, message] of [
      [{ '<img>.onnx': 'This is no model.' }, /<img>\.onnx/],
      [{ 'empty.onnx': '' }, /empty\.onnx/],
      [{ 'external.onnx': read('external.onnx') }, /keeps weights in "weights #1\.bin"/],
      [{ 'a.onnx': '', 'b.onnx': '' }, /2 of these 2 files end in \.onnx/],
    ]) {
      await drop(files);
      assert.match(await text('#profile-status [role=alert]'), message);
      assert.equal(await text('#report'), '');
    }
  });

  test('a dropped folder is called one', async () => {
    await page.locator('#drop').scrollIntoViewIfNeeded();
    const { x, y } = await page.locator('#drop').boundingBox();
    const browser = await page.context().newCDPSession(page);
    const drag = { x: x + 9, y: y + 9, data: { items: [], files: [small], dragOperationsMask: 1 } };
    for (const type of ['dragEnter', 'dragOver', 'drop'])
      await browser.send('Input.dispatchDragEvent', { type, ...drag });
    await page.getByText('is a folder').waitFor();
  });

  test('a model dropped on the headline during a profile takes its place, in view', async () => {
    await dropOn('#drop', { 'linear.onnx': read('linear.onnx') });
    await page.evaluate(() => scrollTo(0, 0));
    await dropOn('h1', { 'step.onnx': read('step.onnx') });
    await idle('profile');
    assert.equal(await text('#profile-status'), '');
    assert.match(await text('.kernels'), /Add -> y/);
    assert.ok(await isInView('#model-name'));
  });
});

describe('the assessor', () => {
  const served = (name) => `${server.url}/small/${name}`;

  async function paste(...addresses) {
    await page.fill('#assess-urls', addresses.join('\n'));
    await press('Assess');
    await idle('assess');
  }

  test('takes a dropped address, and gives one figure for each quantity', async () => {
    await dropOn('h1', served('linear.onnx'));
    await idle('assess');
    const verdict = await text('#assessment .notice');
    assert.match(verdict, /will run on/);
    for (const label of ['Download', 'GPU memory'])
      assert.ok(verdict.includes(await figure('#assessment', label)), verdict);
  });

  test('ranks what it can read, and fits a phone', async (t) => {
    await onPhone(t);
    await paste(served('linear.onnx'), served('inner/linear.onnx'), served('external.onnx'), served('<img>.onnx'));
    const rows = await page.locator('.ranking tbody tr').allInnerTexts();
    assert.equal(rows.length, 4);
    assert.match(rows.slice(0, 2).sort().join(), /^small\/external\.onnx.*KiB.*small\/linear\.onnx.*KiB/s);
    assert.match(rows.slice(2).sort().join(), /^inner\/linear\.onnx.*404.*<img>\.onnx.*404/s);
    assert.ok(await page.locator('.ranking').evaluate((table) => table.getBoundingClientRect().right <= innerWidth));
  });

  test("takes the sizes of Whisper's encoder from its graph", async () => {
    await page.selectOption('#assess-device', 'phone');
    await page.fill('#assess-tokens', '32');
    await paste('huggingface.co/Xenova/whisper-tiny/blob/main/onnx/encoder_model_quantized.onnx');
    assert.match(await text('#assessment'), /will run on.*= 3000/s);
  });

  test('says what is wrong with an address', async () => {
    for (const [address, message] of [
      ['example.org/models/model.onnx', /must start with https/],
      ['', /no address/],
      [served('absent.onnx'), /absent\.onnx.*404/],
    ]) {
      await paste(address);
      assert.match(await text('#assess-status [role=alert]'), message);
      assert.equal(await text('#assessment'), '');
    }
  });
});

describe('the race', () => {
  test('runs a dropped model on both runtimes, sends nothing, and copies the result', async () => {
    await page.context().grantPermissions(['clipboard-read', 'clipboard-write']);
    await dropOn('#race', { 'linear.onnx': read('linear.onnx') });
    await idle('race');
    assert.match(await text('#race-result'), /times as fast\. The outputs agree/);
    await press('Copy as text');
    await page.getByText('Copied').waitFor();
    const copied = await page.evaluate(() => navigator.clipboard.readText());
    assert.match(copied, /Runtime download: Weft [\d.]+ MiB, ONNX Runtime [\d.]+ MiB/);
    assert.match(copied, /Inputs: x float32\[1, 64\]\nGPU: .*swiftshader/i);
    assert.deepEqual(hub.requests, []);
  });

  test('outputs that differ void the times', async () => {
    await dropOn('#race', { 'random.onnx': read('random.onnx') });
    await idle('race');
    assert.match(await text('#race-result'), /The outputs disagree/);
  });
});

test('the chat is assessed first, and then answers with its speed', async () => {
  await press('Check this GPU');
  await idle('chat');
  assert.match(await text('#chat-verdict'), /will run on/);
  const whole = hub.requests.filter((request) => request.method() === 'GET' && !request.headers().range);
  assert.deepEqual(
    whole.map((request) => request.url()),
    [],
  );
  await page.fill('#chat-text', 'w3 w141 w59');
  await page.press('#chat-text', 'Enter');
  await idle('chat');
  assert.equal(await text('#chat-status'), '');
  assert.match(await text('#chat-log .assistant'), /^w\d+ w\d+/);
  assert.match(await text('#chat-speed'), /\d tokens a second/);
});

describe('speech', () => {
  const isModel = (route) => route.request().url().endsWith('.onnx');

  test('a silent server can be cancelled, and is given up on', async () => {
    hub.intercept = isModel;
    await page.clock.install();
    await press('Speak');
    await press('Cancel');
    await idle('speech');
    assert.equal(await text('#speech-status'), '');
    await press('Speak');
    await page.getByText('Downloading Kokoro').waitFor();
    await page.clock.fastForward('01:00');
    await idle('speech');
    assert.match(await text('#speech-status'), /stopped sending/);
  });

  test("a login page in the model's place is not kept", async () => {
    const login = { headers: { 'Access-Control-Allow-Origin': '*' }, contentType: 'text/html', body: '<html>Log in' };
    hub.intercept = (route) => isModel(route) && route.fulfill(login);
    await press('Speak');
    await idle('speech');
    assert.match(await text('#speech-status'), /HTML/);
    hub.intercept = undefined;
    await press('Speak');
    await idle('speech');
    assert.equal(await text('#speech-status'), '');
    assert.match(await text('#speech-figures'), /Against real time/);
  });
});

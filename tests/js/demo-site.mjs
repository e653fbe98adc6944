// The demo page, built as tools/demo builds it, in a browser whose hub is a folder of small stand-ins.
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { after, afterEach } from 'node:test';
import { fixtures, openPage, root, serve } from './support.mjs';

const demo = join(root, 'demo');
execFileSync(join(demo, 'node_modules/.bin/vite'), ['build', '--logLevel=error'], { cwd: demo });
export const small = fixtures('small');
export const server = await serve({ demo: join(demo, 'dist'), small });
export const url = `${server.url}/demo/index.html`;
const hubFolder = fixtures('hub', 'demo_models');

/** `intercept` may answer a request itself, by returning true. */
export const hub = { requests: [], intercept: undefined };
afterEach(() => Object.assign(hub, { requests: [], intercept: undefined }));

function answerAsHub(route) {
  const request = route.request();
  hub.requests.push(request);
  if (hub.intercept?.(route)) return;
  const { pathname } = new URL(request.url());
  const path = pathname.includes('/voices/')
    ? join(demo, 'node_modules/kokoro-js/voices', basename(pathname))
    : join(hubFolder, pathname.replace('/resolve/main', ''));
  const headers = { 'Access-Control-Allow-Origin': '*', 'Access-Control-Expose-Headers': '*' };
  if (!existsSync(path)) return route.fulfill({ status: 404, headers });
  const whole = readFileSync(path);
  const range = /^bytes=(\d+)-(\d*)$/.exec(request.headers().range ?? '');
  if (!range) return route.fulfill({ headers, body: whole });
  const start = Number(range[1]);
  const body = whole.subarray(start, Number(range[2] || whole.length) + 1);
  headers['Content-Range'] = `bytes ${start}-${start + body.length - 1}/${whole.length}`;
  return route.fulfill({ status: 206, headers, body });
}

const opened = await openPage(url);
after(() => opened.close().finally(server.close));
export const { page } = opened;
page.setDefaultTimeout(120_000);
await page.context().route('https://huggingface.co/**', answerAsHub);

export const PHONE = { width: 390, height: 750 };
export const DESKTOP = { width: 1366, height: 768 };

export const read = (name) => readFileSync(join(small, name), 'latin1');
export const press = (name) => page.getByRole('button', { name, exact: true }).click();
export const idle = (section) => page.locator(`#${section}-controls:enabled`).waitFor({ state: 'attached' });

/** Drops text, or files given as names and their bytes in Latin-1. */
export function dropOn(selector, dropped) {
  return page.locator(selector).evaluate((target, content) => {
    const dataTransfer = new DataTransfer();
    if (typeof content === 'string') dataTransfer.setData('text/uri-list', content);
    for (const [name, text] of typeof content === 'string' ? [] : Object.entries(content)) {
      dataTransfer.items.add(new File([Uint8Array.from(text, (c) => c.charCodeAt(0))], name));
    }
    target.dispatchEvent(new DragEvent('drop', { dataTransfer, bubbles: true }));
  }, dropped);
}

export function isInView(selector) {
  return page.locator(selector).evaluate((shown) => {
    const { top, bottom } = shown.getBoundingClientRect();
    return top >= -1 && bottom <= innerHeight + 1;
  });
}

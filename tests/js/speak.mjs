// For tests/models/test_kokoro_js.py: installs kokoro-js on Weft in a fresh app, and prints what it gives for a request.
import { basename } from 'node:path';
import { App, pack, weftOverrides } from './app.mjs';

const { place, overrides, ...request } = JSON.parse(process.argv[2]);
const app = new App('kokoro', { overrides: { ...weftOverrides(pack().spec), ...overrides } });

/** In a browser, kokoro-js fetches each voice from Hugging Face. Its package has the same files. */
const prepare = (page) =>
  page.route('**/voices/*.bin', (route) => {
    const path = app.path(`node_modules/kokoro-js/voices/${basename(route.request().url())}`);
    return route.fulfill({ path, headers: { 'Access-Control-Allow-Origin': '*' } });
  });

console.log(JSON.stringify(await app[`in${place}`](request, { prepare })));

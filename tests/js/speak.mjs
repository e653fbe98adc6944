// For tests/models/test_kokoro_js.py: installs kokoro-js on Weft in a fresh app, and prints what it gives for a request.
import { App, pack, weftOverrides } from './app.mjs';

const { place, overrides, ...request } = JSON.parse(process.argv[2]);
const app = new App('kokoro', { overrides: { ...weftOverrides(pack().spec), ...overrides } });
const prepare = (page) => app.serveVoices(page);

console.log(JSON.stringify(await app[`in${place}`](request, place === 'Node' ? {} : { prepare })));

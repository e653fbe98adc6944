// What a timing script needs from Node. page-host.mjs has the same for a page.
import { readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';

export const request = JSON.parse(process.argv[2]);
export const runtime = createRequire(import.meta.url)(request.package);

export const address = (file) => file;

export const createSession = (options) => runtime.InferenceSession.create(request.model, options);

export const read = async (file) => readFileSync(file);

export const write = async (file, bytes) => writeFileSync(file, bytes);

export const hostMebibytes = () => Math.round(process.resourceUsage().maxRSS / 1024);

/** Other processes load at the same time, and only one is timed at once. */
export async function waitForTurn() {
  console.log('ready');
  for await (const _ of process.stdin);
}

export function finish(result) {
  // ONNX Runtime's WebGPU provider can crash while it shuts down.
  process.stdout.write(`${JSON.stringify(result)}\n`, () => process.exit(0));
}

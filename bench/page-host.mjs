// What a timing script needs from a page that chromium.mjs serves. node-host.mjs has the same for Node.
export const address = (file) => `/files${file.split('/').map(encodeURIComponent).join('/')}`;
const post = (path, body) => fetch(path, { method: 'POST', body });

// The flag that turns WebGPU on under Linux also shows features that a visitor's browser lacks.
const allFeatures = Object.getOwnPropertyDescriptor(GPUAdapter.prototype, 'features').get;
Object.defineProperty(GPUAdapter.prototype, 'features', {
  get() {
    return new Set([...allFeatures.call(this)].filter((name) => !name.startsWith('chromium-')));
  },
});

export const request = await (await fetch('/request')).json();
export const runtime = await import(address(request.package));
if (runtime.env.weft) runtime.env.weft.handOver = 'never';

export function createSession(options) {
  const externalData = request.externalData.map(([path, file]) => ({ path, data: address(file) }));
  return runtime.InferenceSession.create(address(request.model), { ...options, externalData });
}

export const read = async (file) => new Uint8Array(await (await fetch(address(file))).arrayBuffer());

export const write = (file, bytes) => post(address(file), new Blob([bytes]));

export const hostMebibytes = () => undefined;

export const waitForTurn = () => post('/turn');

export const finish = (result) => post('/result', JSON.stringify(result));

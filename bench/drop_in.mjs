// Makes a list of calls through a package with ONNX Runtime's JavaScript API, for drop_in.py. Prints a JSON result.
import { readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';

const request = JSON.parse(process.argv[2]);
const { InferenceSession, Tensor } = createRequire(import.meta.url)(request.package);
const arrayTypes = { float32: Float32Array, int64: BigInt64Array };

function readTensor({ type, dims, file }) {
  return new Tensor(type, new arrayTypes[type](new Uint8Array(readFileSync(file)).buffer), dims);
}

const sessions = new Map();
const results = [];
for (const { model, inputs, output } of request.calls) {
  const opened = performance.now();
  if (!sessions.has(model)) sessions.set(model, await InferenceSession.create(model, request.options));
  const loadMs = performance.now() - opened;
  const session = sessions.get(model);
  const feeds = Object.fromEntries(inputs.map((input) => [input.name, readTensor(input)]));
  const times = [];
  let outputs;
  for (let spent = 0; spent <= request.seconds * 1000; ) {
    const start = performance.now();
    outputs = await session.run(feeds);
    times.push(performance.now() - start);
    // The first run of a repeated call may compile, and does not count towards its time.
    if (times.length > 1 || request.seconds === 0) spent += times.at(-1);
  }
  writeFileSync(output, outputs[session.outputNames[0]].data);
  const [firstMs] = times;
  const medianMs = times.sort((a, b) => a - b)[(times.length - 1) >> 1];
  results.push({ load_ms: loadMs, first_ms: firstMs, ms: medianMs, ...session.stats?.() });
}
// ONNX Runtime's WebGPU provider can crash while it shuts down.
process.stdout.write(JSON.stringify(results), () => process.exit(0));

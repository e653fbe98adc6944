// Continues a prompt greedily, or along given tokens, with the cache on the GPU. Takes a JSON request, writes each
// step's last logits to a file, and prints a JSON result. That also has the tokens that `generate` gives.
import { appendFileSync } from 'node:fs';
import { InferenceSession, Tensor } from 'weft-onnx';

const { model, prompt, steps, forced, logitsFile, limits } = JSON.parse(process.argv[2]);
const session = await InferenceSession.create(model, { preferredOutputLocation: 'gpu-buffer', weft: { limits } });
const row = (values) => new Tensor('int64', values, [1, values.length]);
const caches = {};
for (const { name, type, shape } of session.inputMetadata.filter(({ name }) => name.startsWith('past'))) {
  caches[name] = new Tensor(type, type === 'float16' ? new Uint16Array() : [], [1, shape[1], 0, shape[3]]);
}

const tokens = [...prompt];
for (let start = 0; tokens.length < prompt.length + steps; ) {
  const feeds = { input_ids: row(tokens.slice(start)), attention_mask: row(tokens.map(() => 1)), ...caches };
  if (session.inputNames.includes('position_ids')) feeds.position_ids = row([...tokens.keys()].slice(start));
  const outputs = await session.run(feeds);
  for (const name of Object.keys(caches)) {
    caches[name].dispose();
    caches[name] = outputs[name.replace('past_key_values', 'present')];
  }
  const logits = (await outputs.logits.getData(true)).slice(-outputs.logits.dims.at(-1));
  appendFileSync(logitsFile, logits);
  start = tokens.length;
  tokens.push(forced?.[start - prompt.length] ?? logits.reduce((best, x, i) => (x > logits[best] ? i : best), 0));
}
const stats = session.stats();
const generated = [];
for await (const token of session.generate(prompt, { maxNewTokens: forced ? 0 : steps })) generated.push(token);
console.log(JSON.stringify({ tokens: tokens.slice(prompt.length), generated, ...stats }));

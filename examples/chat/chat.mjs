// Chats with a small language model in the terminal: `npm install`, then `node chat.mjs [MODEL [TYPE]]`.
import { createInterface } from 'node:readline';
import { pipeline, TextStreamer } from '@huggingface/transformers';
import { generateOnGpu } from 'onnxruntime-node';

const [model = 'HuggingFaceTB/SmolLM2-135M-Instruct', dtype = 'q4'] = process.argv.slice(2);
const generator = generateOnGpu(await pipeline('text-generation', model, { dtype, device: 'webgpu' }));

let messages = [];
const lines = createInterface({ input: process.stdin, output: process.stdout });
lines.prompt();
for await (const content of lines) {
  const streamer = new TextStreamer(generator.tokenizer, { skip_prompt: true });
  // Only the new turn is computed: the cache of the earlier ones is still on the GPU.
  const [answer] = await generator([...messages, { role: 'user', content }], { max_new_tokens: 256, streamer });
  messages = answer.generated_text;
  if (!lines.closed) lines.prompt();
}
await generator.dispose();

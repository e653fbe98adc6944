import { join } from 'node:path';
import sharp from 'sharp';
import { env } from 'weft-onnx';
import { clipTokenizer } from './clip-tokens.mjs';
import { numbersOf, open, readArguments, tensorFor } from './common.mjs';
import { denoise } from './sampler.mjs';

const defaults = { steps: 20, guidance: 7.5, seed: 1, side: 512 };
const [folder, prompt, destination, options] = readArguments('text-to-image.mjs FOLDER PROMPT OUT.png', defaults);
const onGpu = { preferredOutputLocation: 'gpu-buffer' };
const encoder = await open(join(folder, 'text_encoder'), options.budget, onGpu);
const unet = await open(join(folder, 'unet'), options.budget, onGpu);
const decoder = await open(join(folder, 'vae_decoder'), options.budget);

/** Feeds the inputs in their order, since exports name them differently, and gives the first output. */
async function run(session, ...inputs) {
  const feeds = Object.fromEntries(inputs.map((tensor, i) => [session.inputNames[i], tensor]));
  const [name] = session.outputNames;
  return (await session.run(feeds, [name]))[name];
}

const texts = options.guidance > 1 ? [prompt, ''] : [prompt];
const tokens = texts.flatMap(clipTokenizer(join(folder, 'tokenizer')));
const meaning = await run(encoder, tensorFor(encoder.inputMetadata[0], tokens, [texts.length, 77]));

const [sampleInput, timeInput] = unet.inputMetadata;
const timeDims = timeInput.shape.map((size) => (typeof size === 'number' ? size : 1));
const timeTensor = (time) => tensorFor(timeInput, Array(timeDims[0] ?? 1).fill(time), timeDims);
const latents = await denoise(await env.webgpu.device, (sample, time) => run(unet, sample, timeTensor(time), meaning), {
  ...options,
  steps: Math.max(Math.round(options.steps), 1),
  side: Math.ceil(options.side / 8),
  sampleType: sampleInput.type,
  latentType: decoder.inputMetadata[0].type,
});

const picture = await run(decoder, latents);
const [height, width] = picture.dims.slice(2);
const planes = numbersOf(picture);
const pixels = Uint8ClampedArray.from(
  planes,
  (_, i) => (planes[(i % 3) * width * height + Math.floor(i / 3)] + 1) * 127.5,
);
await sharp(pixels, { raw: { width, height, channels: 3 } }).toFile(destination);
await Promise.all([encoder, unet, decoder].map((session) => session.release()));

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import sharp from 'sharp';
import { InferenceSession, Tensor } from 'weft-onnx';

/** Gives the three positional arguments, and the numeric options over their defaults. */
export function readArguments(usage, defaults = {}) {
  const numbers = { budget: 0, ...defaults };
  const options = Object.fromEntries(Object.keys(numbers).map((name) => [name, { type: 'string' }]));
  const { positionals, values } = parseArgs({ options, allowPositionals: true });
  for (const [name, text] of Object.entries(values)) numbers[name] = Number(text);
  if (positionals.length !== 3 || !Object.values(numbers).every((number) => number >= 0)) {
    const flags = Object.keys(numbers).map((name) => `[--${name} N]`);
    console.error(`usage: ${usage} ${flags.join(' ')}`);
    process.exit(2);
  }
  return [...positionals, numbers];
}

/** Opens a model's file, or the one in its folder. The budget is in MB, and 0 means none. */
export function open(path, budget, options = {}) {
  const file = ['onnx/model.onnx', 'model.onnx'].map((name) => join(path, name)).find(existsSync) ?? path;
  return InferenceSession.create(file, { ...options, handOver: 'never', memoryBudget: Math.round(budget * 1e6) });
}

const scratch = new DataView(new ArrayBuffer(4));

// Before version 24, Node has no Float16Array. Values here are far from overflow, and tiny ones may be lost.
function toHalfBits(value) {
  scratch.setFloat32(0, Math.abs(value) * 2 ** -112);
  return ((scratch.getUint32(0) + 0x1000) >>> 13) | (value < 0 ? 0x8000 : 0);
}

function fromHalfBits(bits) {
  scratch.setUint32(0, (bits & 0x7fff) << 13);
  return scratch.getFloat32(0) * 2 ** 112 * (bits & 0x8000 ? -1 : 1);
}

/** A tensor of the type that a session's input wants. */
export function tensorFor({ type }, values, dims) {
  if (type === 'float16') return new Tensor(type, Uint16Array.from(values, toHalfBits), dims);
  if (type === 'float32') return new Tensor(type, Float32Array.from(values), dims);
  return new Tensor(type, type === 'int64' ? BigInt64Array.from(values, BigInt) : Int32Array.from(values), dims);
}

export function numbersOf({ data }) {
  return data instanceof Uint16Array ? Float32Array.from(data, fromHalfBits) : Float32Array.from(data);
}

/** Runs a model on a photo, which is stretched to the model's size, or to `side` if that is free. */
export async function runOnPhoto(session, photo, { side, mean, deviation }) {
  const [input] = session.inputMetadata;
  const [height, width] = input.shape.slice(2).map((size) => (typeof size === 'number' ? size : side));
  const resized = photo.clone().resize(width, height, { fit: 'fill' }).toColourspace('srgb').removeAlpha();
  const pixels = await resized.raw().toBuffer();
  const area = width * height;
  const planes = new Float32Array(3 * area);
  for (let i = 0; i < pixels.length; i++) {
    planes[(i % 3) * area + Math.floor(i / 3)] = (pixels[i] / 255 - mean[i % 3]) / deviation[i % 3];
  }
  return session.run({ [input.name]: tensorFor(input, planes, [1, 3, height, width]) });
}

/** A grey picture of the photo's size, from a map of values between 0 and 1. */
export async function greyPicture(values, dims, photo) {
  const [height, width] = dims.slice(-2);
  const { autoOrient: size } = await photo.metadata();
  const grey = Uint8ClampedArray.from(values, (value) => value * 255);
  return sharp(grey, { raw: { width, height, channels: 1 } })
    .resize(size.width, size.height, { fit: 'fill' })
    .toColourspace('b-w')
    .png();
}

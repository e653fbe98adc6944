// Euler's method for Stable Diffusion's noise schedule, with the latents kept on the GPU.
import { Tensor } from 'weft-onnx';

const [COPY_SRC, COPY_DST, UNIFORM, STORAGE] = [4, 8, 64, 128];
const LATENT_SCALE = 0.18215;

// Each invocation has two neighbours, which in half precision share a word.
const SHADER = `
struct Step { change: f32, guidance: f32, scale: f32, copies: f32, reads_halves: f32, writes_halves: f32 }
@group(0) @binding(0) var<uniform> now: Step;
@group(0) @binding(1) var<storage, read_write> latents: array<vec2f>;
@group(0) @binding(2) var<storage, read> noise: array<u32>;
@group(0) @binding(3) var<storage, read_write> next: array<u32>;

fn noise_at(i: u32) -> vec2f {
  if (now.reads_halves != 0) { return unpack2x16float(noise[i]); }
  return bitcast<vec2f>(vec2u(noise[2 * i], noise[2 * i + 1]));
}

@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
  let count = arrayLength(&latents);
  if (id.x >= count) { return; }
  var predicted = noise_at(id.x);
  if (now.guidance > 1) { predicted = mix(noise_at(id.x + count), predicted, now.guidance); }
  latents[id.x] += predicted * now.change;
  let scaled = latents[id.x] * now.scale;
  for (var i = id.x; i < u32(now.copies) * count; i += count) {
    if (now.writes_halves != 0) {
      next[i] = pack2x16float(scaled);
    } else {
      next[2 * i] = bitcast<u32>(scaled.x);
      next[2 * i + 1] = bitcast<u32>(scaled.y);
    }
  }
}`;

/** The level of noise at one of the 1,000 training steps. */
function sigmaAt(time) {
  let signal = 1;
  for (let t = 0; t <= time; t++) signal *= 1 - (0.00085 ** 0.5 + ((0.012 ** 0.5 - 0.00085 ** 0.5) * t) / 999) ** 2;
  return Math.sqrt(1 / signal - 1);
}

function gaussians(count, seed) {
  let state = (Math.floor(seed) % 2147483646) + 1;
  const uniform = () => {
    state = (state * 48271) % 2147483647;
    return state / 2147483647;
  };
  return Float32Array.from(
    { length: count },
    () => Math.sqrt(-2 * Math.log(uniform())) * Math.cos(2 * Math.PI * uniform()),
  );
}

/**
 * Gives the latents for the decoder. `predict(sample, time)` gives the noise in each image of the batch: for the prompt,
 * and with guidance also for an empty one.
 */
export async function denoise(device, predict, { steps, guidance, seed, side, sampleType, latentType }) {
  const [batch, count] = [guidance > 1 ? 2 : 1, 4 * side * side];
  const buffer = (size, usage) => device.createBuffer({ size, usage: usage | COPY_SRC | COPY_DST });
  const [step, latents] = [buffer(32, UNIFORM), buffer(4 * count, STORAGE)];
  const [silence, next] = [buffer(4 * batch * count, STORAGE), buffer(4 * batch * count, STORAGE)];
  const compute = { module: device.createShaderModule({ code: SHADER }) };
  const pipeline = await device.createComputePipelineAsync({ layout: 'auto', compute });

  function advance(noise, change, scale, copies, dataType) {
    const halves = [noise?.type, dataType].map((type) => Number(type === 'float16'));
    device.queue.writeBuffer(step, 0, Float32Array.of(change, guidance, scale, copies, ...halves));
    const buffers = [step, latents, noise?.gpuBuffer ?? silence, next];
    const entries = buffers.map((buffer, binding) => ({ binding, resource: { buffer } }));
    const encoder = device.createCommandEncoder();
    const pass = encoder.beginComputePass();
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }));
    pass.dispatchWorkgroups(Math.ceil(count / 128));
    pass.end();
    device.queue.submit([encoder.finish()]);
    noise?.dispose();
    return Tensor.fromGpuBuffer(next, { dataType, dims: [copies, 4, side, side] });
  }

  const times = Array.from({ length: steps }, (_, i) => Math.round(1000 - (1000 * i) / steps) - 1);
  const sigmas = times.map(sigmaAt);
  const start = gaussians(count, seed).map((value) => value * sigmas[0]);
  device.queue.writeBuffer(latents, 0, start);
  let noise;
  for (const [i, time] of times.entries()) {
    const change = i > 0 ? sigmas[i] - sigmas[i - 1] : 0;
    noise = await predict(advance(noise, change, 1 / Math.hypot(sigmas[i], 1), batch, sampleType), time);
  }
  return advance(noise, -sigmas.at(-1), 1 / LATENT_SCALE, 1, latentType);
}

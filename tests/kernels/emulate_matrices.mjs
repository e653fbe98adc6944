// Loaded into Node before Weft. The adapter then claims the subgroup matrices and the subgroup size in WEFT_EMULATE
// ("M,N,K,SIZE,BITS"), and shaders get plain WGSL in their place. So lavapipe runs the very kernels that other GPUs get.
import assert from 'node:assert';
import { globals } from 'webgpu';

const [M, N, K, size, bits] = process.env.WEFT_EMULATE.split(',').map(Number);

// Every invocation holds whole matrices. Offsets and strides count the 16-byte elements of `tiles`.
const EMULATION = `
alias Left = array<f32, M * K>;
alias Right = array<f32, K * N>;
alias Sums = array<f32, M * N>;
fn operand_at(start: u32, i: u32) -> f32 {
  if (${bits === 32}) { return bitcast<f32>(tiles[start + i / 4u][i % 4u]); }
  return unpack2x16float(tiles[start + i / 8u][i % 8u / 2u])[i % 2u];
}
fn load_Left_row_major(at: u32, stride: u32) -> Left {
  var m: Left;
  for (var i = 0u; i < M * K; i++) { m[i] = operand_at(at + i / K * stride, i % K); }
  return m;
}
fn load_Right_row_major(at: u32, stride: u32) -> Right {
  var m: Right;
  for (var i = 0u; i < K * N; i++) { m[i] = operand_at(at + i / N * stride, i % N); }
  return m;
}
fn load_Right_col_major(at: u32, stride: u32) -> Right {
  var m: Right;
  for (var i = 0u; i < K * N; i++) { m[i] = operand_at(at + i % N * stride, i / N); }
  return m;
}
fn load_Sums_row_major(at: u32, stride: u32) -> Sums {
  var m: Sums;
  for (var i = 0u; i < M * N; i++) { m[i] = bitcast<f32>(tiles[at + i / N * stride + i % N / 4u][i % 4u]); }
  return m;
}
fn store_matrix(at: u32, m: Sums, stride: u32) {
  for (var i = 0u; i < M * N; i += 4u) {
    tiles[at + i / N * stride + i % N / 4u] = bitcast<vec4u>(vec4(m[i], m[i + 1u], m[i + 2u], m[i + 3u]));
  }
}
fn subgroupMatrixMultiplyAccumulate(a: Left, b: Right, sums: Sums) -> Sums {
  var m = sums;
  for (var i = 0u; i < M * N * K; i++) { m[i / K] += a[i / K / N * K + i % K] * b[i % K * N + i / K % N]; }
  return m;
}`;

function emulated(code) {
  assert(code.includes(`const M = ${M}u;`) && code.includes(`const N = ${N}u`), 'the claim was not believed');
  const plain = code
    .replace(/^.*subgroup_matrix.*\n/gm, '')
    .replace(/subgroupMatrixLoad<(\w+), (\w+)>\(&tiles, /g, 'load_$1_$2(')
    .replaceAll('subgroupMatrixStore<row_major>(&tiles, ', 'store_matrix(')
    .replace('run(group, thread, subgroup)', `run(group, thread, thread / ${size}u)`);
  return plain + EMULATION;
}

const { GPU, GPUDevice } = globals;
const { createShaderModule } = GPUDevice.prototype;
GPUDevice.prototype.createShaderModule = function ({ code }) {
  return createShaderModule.call(this, { code: code.includes('subgroup_matrix') ? emulated(code) : code });
};
const { requestAdapter } = GPU.prototype;
GPU.prototype.requestAdapter = async function (...options) {
  const adapter = await requestAdapter.apply(this, options);
  const { vendor, architecture, device, description, isFallbackAdapter } = adapter.info;
  const subgroupMatrixConfigs = [{ componentType: `f${bits}`, resultComponentType: 'f32', M, N, K }];
  const claims = { subgroupMinSize: size, subgroupMaxSize: size, subgroupMatrixConfigs };
  const info = { vendor, architecture, device, description, isFallbackAdapter, ...claims };
  const bound = (value) => (typeof value === 'function' ? value.bind(adapter) : value);
  return new Proxy({}, { get: (_, key) => (key === 'info' ? info : bound(adapter[key])) });
};

import type { Call } from './core/call.js';
import { byteSize, checkData, elementCount, layoutOf, type NumericData } from './dtypes.js';
import { badInput, quote, WeftError } from './errors.js';
import { COPY_SRC, STORAGE } from './gpu/flags.js';
import { GpuTensor } from './gpu-tensor.js';
import type { Tensor } from './tensor.js';
import type { Feeds, TensorLike } from './types.js';

function feed(call: Call, name: string, tensor: TensorLike): void {
  if (typeof tensor?.type !== 'string') throw badInput('it is not a tensor; pass new Tensor(type, data, dims)');
  const { device } = call.caller;
  const { wasm, heap } = device.core;
  const { type, dims, location } = tensor;
  const layout = layoutOf(type);
  const size = byteSize(layout, elementCount(dims));

  const { mirror, onHost, onGpu } = tensor as Partial<Tensor>;
  const twin = mirror?.twin;
  if (mirror && twin instanceof GpuTensor && twin.device === device) {
    if (!onHost || mirror.equals((onHost as NumericData).buffer)) {
      const number = call.mirrors.push(mirror);
      wasm.weft_call_feed_tensor(call.pointer, heap.text(name), twin.pointer, heap.shape(dims, 1), dims.length, number);
      return;
    }
  }

  if (location !== 'gpu-buffer') {
    const { data } = tensor;
    checkData(layout, data, dims);
    const at = wasm.weft_call_feed_host(call.pointer, heap.text(name), layout.number, heap.shape(dims, 1), dims.length);
    if (at !== 0) heap.bytes.set(new Uint8Array(data.buffer, data.byteOffset, size), at >>> 0);
    return;
  }

  if (onGpu instanceof GpuTensor) {
    if (onGpu.device.gpu.lost) throw onGpu.device.gpu.lost;
    if (onGpu.device !== device) throw badInput("it is on another session's GPU device; await getData() first");
    wasm.weft_call_feed_tensor(call.pointer, heap.text(name), onGpu.pointer, heap.shape(dims, 1), dims.length, 0);
    return;
  }

  const buffer = tensor.gpuBuffer as GPUBuffer;
  const padded = Math.ceil(size / 4) * 4;
  if (!(buffer?.size >= padded) || (~buffer.usage & (STORAGE | COPY_SRC)) !== 0) {
    throw badInput(
      `its GPUBuffer does not fit; create one of at least ${padded} bytes, with STORAGE and COPY_SRC usage`,
    );
  }
  const id = device.gpu.adoptBuffer(buffer);
  const [text, shape] = [heap.text(name), heap.shape(dims, 1)];
  wasm.weft_call_feed_buffer(call.pointer, text, layout.number, shape, dims.length, device.handle, id, buffer.size);
}

/** Copies the feeds into the call, so that the caller may then change or dispose of them. */
export function passFeeds(call: Call, feeds: Feeds): void {
  if (typeof feeds !== 'object' || feeds === null || Array.isArray(feeds) || Array.isArray(feeds.dims)) {
    throw badInput('the feeds are not an object of tensors; pass { inputName: tensor }');
  }
  for (const name of Object.keys(feeds)) {
    const tensor = feeds[name];
    try {
      if (tensor !== undefined) feed(call, name, tensor);
    } catch (error) {
      throw error instanceof WeftError ? new WeftError(error.kind, `input ${quote(name)}: ${error.message}`) : error;
    }
  }
}

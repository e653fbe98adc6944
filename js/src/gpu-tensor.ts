import { Call, type Caller } from './core/call.js';
import type { Pointer } from './core/exports.js';
import { badInput } from './errors.js';
import { Faults } from './gpu/faults.js';
import type { OpenDevice } from './gpu/open.js';
import type { GpuData, Tensor, TensorData } from './tensor.js';

function free({ device: { core }, pointer }: { device: OpenDevice; pointer: Pointer }): void {
  if (!core.crashed) core.wasm.weft_tensor_free(pointer);
}

const forgotten = new FinalizationRegistry(free);

/** An output that the core keeps on the GPU. */
export class GpuTensor implements GpuData {
  constructor(
    readonly device: OpenDevice,
    readonly pointer: Pointer,
  ) {
    forgotten.register(this, { device, pointer }, this);
  }

  get buffer(): GPUBuffer {
    const { core, gpu } = this.device;
    const id = core.wasm.weft_tensor_buffer(this.pointer);
    if (id === 0) throw badInput('an empty tensor has no GPU buffer');
    // The caller may keep the buffer and drop the tensor.
    forgotten.unregister(this);
    return gpu.buffer(id);
  }

  async download(): Promise<TensorData> {
    const call = new Call(newCaller(this.device));
    await call.perform(() => this.device.core.wasm.weft_start_download(call.pointer, this.pointer));
    return (call.outputs[0] as Tensor).data;
  }

  dispose(): void {
    forgotten.unregister(this);
    free(this);
  }
}

export function newCaller(device: OpenDevice): Caller {
  return { device, faults: new Faults(), wrapGpuTensor: (pointer) => new GpuTensor(device, pointer) };
}

import { Call, type Caller } from './core/call.js';
import type { Pointer } from './core/exports.js';
import { badInput } from './errors.js';
import { Faults } from './gpu/faults.js';
import type { OpenDevice } from './gpu/open.js';
import type { GpuData, Tensor, TensorData } from './tensor.js';

/** What freeing a tensor takes. */
interface Holding {
  readonly device: OpenDevice;
  readonly pointer: Pointer;
  /** The handle of its buffer, once the app has been given that. */
  lentBuffer: number;
}

const forgotten = new FinalizationRegistry(({ device: { core, gpu }, pointer, lentBuffer }: Holding) => {
  if (core.crashed) return;
  // The app may have kept the buffer and dropped the tensor. The buffer is then collected in its own time.
  if (lentBuffer !== 0) {
    gpu.disownBuffer(lentBuffer);
    core.wasm.weft_js_tensor_withdraw(pointer);
  }
  core.wasm.weft_tensor_free(pointer);
});

/** An output that the core keeps on the GPU. */
export class GpuTensor implements GpuData {
  private readonly holding: Holding;

  constructor(
    readonly device: OpenDevice,
    readonly pointer: Pointer,
  ) {
    this.holding = { device, pointer, lentBuffer: 0 };
    forgotten.register(this, this.holding, this);
  }

  /** Whether the app has the buffer, and so may write to it at any time. */
  get isLent(): boolean {
    return this.holding.lentBuffer !== 0;
  }

  get buffer(): GPUBuffer {
    const { core, gpu } = this.device;
    this.holding.lentBuffer ||= core.wasm.weft_js_tensor_buffer(this.pointer);
    if (!this.isLent) throw badInput('an empty tensor has no GPU buffer');
    return gpu.buffer(this.holding.lentBuffer);
  }

  async download(): Promise<TensorData> {
    const call = new Call(newCaller(this.device));
    await call.perform(() => this.device.core.wasm.weft_tensor_download(call.pointer, this.pointer));
    return (call.outputs[0] as Tensor).data;
  }

  dispose(): void {
    forgotten.unregister(this);
    const { core } = this.device;
    if (!core.crashed) core.wasm.weft_tensor_free(this.pointer);
  }
}

export function newCaller(device: OpenDevice): Caller {
  return { device, faults: new Faults(), wrapGpuTensor: (pointer) => new GpuTensor(device, pointer) };
}

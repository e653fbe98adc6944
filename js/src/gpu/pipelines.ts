import { messageOf, WeftError } from '../errors.js';
import type { Faults } from './faults.js';
import { COMPUTE_STAGE } from './flags.js';

/** In the order of the core's Access. */
const BINDING_TYPES: readonly GPUBufferBindingType[] = ['read-only-storage', 'storage', 'uniform'];

export interface Pipeline {
  readonly bindings: GPUBindGroupLayout;
  compiled: GPUComputePipeline | undefined;
}

export class PipelineCompiler {
  private readonly layouts = new Map<string, { bindings: GPUBindGroupLayout; layout: GPUPipelineLayout }>();

  constructor(private readonly device: GPUDevice) {}

  /** The pipeline is ready once `faults` has been taken. */
  start(code: string, accesses: Uint8Array, faults: Faults): Pipeline {
    const { device } = this;
    device.pushErrorScope('validation');
    const { bindings, layout } = this.layoutFor(accesses);
    const module = device.createShaderModule({ code });
    // A rejected pipeline says only that its module is invalid. The scope has the compiler's message.
    const diagnosis = device.popErrorScope().catch(() => null);
    const pipeline: Pipeline = { bindings, compiled: undefined };
    const compile = async () => {
      try {
        pipeline.compiled = await device.createComputePipelineAsync({
          layout,
          compute: { module, entryPoint: 'main' },
        });
      } catch (error) {
        const message = messageOf((await diagnosis) ?? error);
        throw new WeftError('device', `a shader did not compile; please report this with the model:\n${message}`);
      }
    };
    faults.watch(compile());
    return pipeline;
  }

  private layoutFor(accesses: Uint8Array) {
    const key = accesses.join('');
    let found = this.layouts.get(key);
    if (!found) {
      const entries = Array.from(accesses, (access, binding) => ({
        binding,
        visibility: COMPUTE_STAGE,
        buffer: { type: BINDING_TYPES[access] as GPUBufferBindingType },
      }));
      const bindings = this.device.createBindGroupLayout({ entries });
      found = { bindings, layout: this.device.createPipelineLayout({ bindGroupLayouts: [bindings] }) };
      this.layouts.set(key, found);
    }
    return found;
  }
}

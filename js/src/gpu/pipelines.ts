import { messageOf, WeftError } from '../errors.js';
import { COMPUTE_STAGE } from './flags.js';

/** In the order of the core's Access. */
const BINDING_TYPES: readonly GPUBufferBindingType[] = ['read-only-storage', 'storage', 'uniform'];

export interface Pipeline {
  readonly bindings: GPUBindGroupLayout;
  compiled: GPUComputePipeline | undefined;
  readonly ready: Promise<void>;
  isCompiling: boolean;
}

/** Compiles a pipeline on any device. */
export type Compile = (device: GPUDevice) => Promise<GPUComputePipeline>;

/** Decides when and where, if the compiler is in this process. A browser has a process and a pace of its own for that. */
export interface CompileOrder {
  /** Gives the pipeline of the device in use. `size` is the shader's length. */
  add(compile: Compile, size: number): Promise<GPUComputePipeline>;
}

function layOut(device: GPUDevice, accesses: readonly number[]): GPUBindGroupLayout {
  const entries = accesses.map((access, binding) => ({
    binding,
    visibility: COMPUTE_STAGE,
    buffer: { type: BINDING_TYPES[access] as GPUBufferBindingType },
  }));
  return device.createBindGroupLayout({ entries });
}

export class PipelineCompiler {
  private readonly layouts = new Map<string, GPUBindGroupLayout>();

  constructor(
    private readonly device: GPUDevice,
    private readonly order: CompileOrder = { add: (compile) => compile(device) },
  ) {}

  start(code: string, accessBytes: Uint8Array): Pipeline {
    const accesses = Array.from(accessBytes);
    const bindings = this.layoutFor(accesses);
    const state: Omit<Pipeline, 'ready'> = { bindings, compiled: undefined, isCompiling: true };
    const compile: Compile = async (device) =>
      this.compile(device, code, device === this.device ? bindings : layOut(device, accesses));
    const ready = this.order.add(compile, code.length).then((compiled) => {
      state.compiled = compiled;
    });
    const end = () => {
      state.isCompiling = false;
    };
    ready.then(end, end);
    return Object.assign(state, { ready });
  }

  private compile(device: GPUDevice, code: string, bindings: GPUBindGroupLayout): Promise<GPUComputePipeline> {
    // Each gets its own, or Deno would check its bindings' sizes against the shader of the pipeline before it.
    const layout = device.createPipelineLayout({ bindGroupLayouts: [bindings] });
    device.pushErrorScope('validation');
    const compute = { module: device.createShaderModule({ code }), entryPoint: 'main' };
    // A rejected pipeline says only that its module is invalid. The scope has the compiler's message.
    const diagnosis = device.popErrorScope().catch(() => null);
    return device.createComputePipelineAsync({ layout, compute }).catch(async (error) => {
      const message = messageOf((await diagnosis) ?? error);
      throw new WeftError('device', `a shader did not compile; please report this with the model:\n${message}`);
    });
  }

  private layoutFor(accesses: readonly number[]): GPUBindGroupLayout {
    const key = accesses.join('');
    const found = this.layouts.get(key) ?? layOut(this.device, accesses);
    this.layouts.set(key, found);
    return found;
  }
}

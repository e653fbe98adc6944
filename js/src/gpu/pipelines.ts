import { messageOf, WeftError } from '../errors.js';
import { COMPUTE_STAGE } from './flags.js';
import { HelperDevices, type SpareDevices } from './helper-devices.js';
import { ShaderMemory } from './shader-memory.js';

/** In the order of the core's Access. */
const BINDING_TYPES: readonly GPUBufferBindingType[] = ['read-only-storage', 'storage', 'uniform'];

export interface Pipeline {
  readonly bindings: GPUBindGroupLayout;
  compiled: GPUComputePipeline | undefined;
  readonly ready: Promise<void>;
  isCompiling: boolean;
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
  private readonly helpers: HelperDevices | undefined;
  private readonly memory: ShaderMemory | undefined;

  /** `spare` is given where Dawn compiles in this process. A browser has a process and a pace of its own for that. */
  constructor(
    private readonly device: GPUDevice,
    spare?: SpareDevices,
  ) {
    this.helpers = spare && new HelperDevices(spare);
    this.memory = spare && new ShaderMemory();
  }

  start(code: string, accessBytes: Uint8Array): Pipeline {
    const accesses = Array.from(accessBytes);
    const bindings = this.layoutFor(accesses);
    // Before `compile` is first called, since a minifier may make that read it at once.
    const state: Omit<Pipeline, 'ready'> = { bindings, compiled: undefined, isCompiling: true };
    const compile = async () => {
      state.compiled = await this.compile(this.device, code, bindings);
    };
    const ready = this.memory?.inTurn(compile) ?? compile();
    const end = () => {
      state.isCompiling = false;
    };
    ready.then(end, end);
    this.helpers?.assist((helper) => this.compile(helper, code, layOut(helper, accesses)), code.length, ready);
    return Object.assign(state, { ready });
  }

  private compile(device: GPUDevice, code: string, bindings: GPUBindGroupLayout): Promise<GPUComputePipeline> {
    this.memory?.makeRoomFor(code);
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

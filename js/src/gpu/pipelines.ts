import { messageOf, WeftError } from '../errors.js';
import type { Faults } from './faults.js';
import { COMPUTE_STAGE } from './flags.js';
import { HelperDevices, type SpareDevices } from './helper-devices.js';

/** In the order of the core's Access. */
const BINDING_TYPES: readonly GPUBufferBindingType[] = ['read-only-storage', 'storage', 'uniform'];

export interface Pipeline {
  readonly bindings: GPUBindGroupLayout;
  compiled: GPUComputePipeline | undefined;
}

function makeLayouts(device: GPUDevice, accesses: readonly number[]) {
  const entries = accesses.map((access, binding) => ({
    binding,
    visibility: COMPUTE_STAGE,
    buffer: { type: BINDING_TYPES[access] as GPUBufferBindingType },
  }));
  const bindings = device.createBindGroupLayout({ entries });
  return { bindings, layout: device.createPipelineLayout({ bindGroupLayouts: [bindings] }) };
}

/** The device in use reports any error. */
async function compileQuietly(device: GPUDevice, code: string, accesses: readonly number[]): Promise<unknown> {
  device.pushErrorScope('validation');
  const { layout } = makeLayouts(device, accesses);
  const compute = { module: device.createShaderModule({ code }), entryPoint: 'main' };
  return Promise.allSettled([device.popErrorScope(), device.createComputePipelineAsync({ layout, compute })]);
}

export class PipelineCompiler {
  private readonly layouts = new Map<string, ReturnType<typeof makeLayouts>>();
  private readonly helpers: HelperDevices | undefined;

  constructor(
    private readonly device: GPUDevice,
    spare?: SpareDevices,
  ) {
    this.helpers = spare && new HelperDevices(spare);
  }

  /** The pipeline is ready once `faults` has been taken. */
  start(code: string, accessBytes: Uint8Array, faults: Faults): Pipeline {
    const accesses = Array.from(accessBytes);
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
    const compiled = compile();
    faults.watch(compiled);
    this.helpers?.assist((helper) => compileQuietly(helper, code, accesses), code.length, compiled);
    return pipeline;
  }

  private layoutFor(accesses: readonly number[]) {
    const key = accesses.join('');
    const found = this.layouts.get(key) ?? makeLayouts(this.device, accesses);
    this.layouts.set(key, found);
    return found;
  }
}

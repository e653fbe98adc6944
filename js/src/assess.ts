import type { Assessment, AssessOptions, SavedDevice } from './assess-types.js';
import { type AssessJob, freeMemory } from './core/assess-abi.js';
import { type Core, NO_ERROR } from './core/core.js';
import type { Pointer } from './core/exports.js';
import { acquireCore, acquireDevice } from './devices.js';
import { checkData, layoutOf } from './dtypes.js';
import { env } from './env.js';
import { badInput, ERROR_KINDS, quote, WeftError, wholeNumber } from './errors.js';
import { ModelFiles } from './files/model-files.js';
import { RemoteRanges } from './files/remote-ranges.js';
import { Faults } from './gpu/faults.js';
import type { OpenDevice } from './gpu/open.js';
import { deviceRequest, ownDevice } from './loaded-model.js';
import { platform } from './platform/platform.js';
import { rehearse } from './rehearsal.js';
import type { FileLike } from './types.js';

/** In the order of the core's Limits. */
const SAVED_LIMITS = [
  'max_buffer_size',
  'max_binding_size',
  'max_storage_buffers',
  'max_workgroup_memory',
  'max_invocations',
  'max_workgroups_per_dimension',
];

function newSavedInfo({ wasm, heap }: Core, saved: SavedDevice | undefined): Pointer {
  const limits = SAVED_LIMITS.map((name) => saved?.limits?.[name]).filter((limit) => typeof limit === 'number');
  if (!saved || limits.length < SAVED_LIMITS.length) {
    throw badInput("the profile lacks limits; pass the parsed output of 'weft devices --json'");
  }
  const matrices = (saved.subgroup_matrices ?? []).map(
    ({ component, result, m, n, k }) => [layoutOf(component).number, layoutOf(result).number, m, n, k] as const,
  );
  const info = wasm.weft_info_new(
    heap.text(String(saved.name), 0),
    heap.text(saved.vendor ?? '', 1),
    heap.text('', 2),
    false,
    false,
  );
  wasm.weft_info_set_limits(info, ...limits);
  const hasHalves = saved.features?.includes('shader-f16') ?? false;
  wasm.weft_info_set_features(info, hasHalves, saved.min_subgroup_size ?? 0, saved.max_subgroup_size ?? 0);
  for (const matrix of matrices) wasm.weft_info_add_matrix(info, ...matrix);
  return info;
}

function passValues({ wasm, heap }: Core, call: Pointer, options: AssessOptions): void {
  const { freeDimensionOverrides = {}, hints = {}, inputs = {} } = options;
  for (const [name, size] of Object.entries(freeDimensionOverrides)) {
    wasm.weft_assess_fix_dimension(call, heap.text(name), wholeNumber(`the dimension ${quote(name)}`, size));
  }
  for (const [node, value] of Object.entries(typeof hints === 'number' ? { '*': hints } : hints)) {
    wasm.weft_assess_hint(call, heap.text(node), wholeNumber('a hint', value));
  }
  for (const [name, { type, dims, data }] of Object.entries(inputs)) {
    const layout = layoutOf(type);
    checkData(layout, data, dims);
    const at = wasm.weft_assess_input(call, heap.text(name), layout.number, heap.shape(dims, 1), dims.length);
    heap.bytes.set(new Uint8Array(data.buffer, data.byteOffset, data.byteLength), at >>> 0);
  }
}

/** Gives what to close to stop the reading. */
function passModel(
  core: Core,
  call: Pointer,
  model: FileLike,
  label: string,
  headers?: HeadersInit,
): { close(): void } {
  const reference = typeof model === 'string' || model instanceof URL ? String(model) : undefined;
  const address = reference === undefined || reference.startsWith('hf:') ? reference : platform.locate(reference).href;
  const name = reference ?? (model as File | undefined)?.name ?? label;
  const reader =
    address && /^(hf|https?):/.test(address) ? new RemoteRanges(address, headers) : new ModelFiles(model, [], name);
  const id = reader instanceof RemoteRanges ? core.ranges.add(reader) : core.files.add(reader);
  core.wasm.weft_assess_add_model(call, reader instanceof RemoteRanges, id, core.heap.text(name));
  return reader;
}

/** The core's keys are those of the command line. The names of dimensions are the model's own, and stay. */
function inCamelCase(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(inCamelCase);
  if (typeof value !== 'object' || value === null) return value;
  const rename = (key: string) => key.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [rename(key), key === 'dims' ? item : inCamelCase(item)]),
  );
}

function perform(core: Core, device: OpenDevice | undefined, start: () => void): Promise<Assessment> {
  return new Promise((resolve, reject) => {
    const assessed = (errorKind: number, text: string, weightless: Uint8Array) => {
      if (errorKind !== NO_ERROR) return reject(new WeftError(ERROR_KINDS[errorKind] ?? 'internal', text));
      resolve({ ...(inCamelCase(JSON.parse(text)) as Assessment), ...(weightless.length > 0 && { weightless }) });
    };
    const openCaller = (session: Pointer, description: string) => device && rehearse(device, session, description);
    const job: AssessJob = { faults: new Faults(), crash: reject, assessed, openCaller };
    core.enter(job, start);
  });
}

function chooseDevice(options: AssessOptions): Promise<OpenDevice> | undefined {
  const { planOnly, profile, executionProviders = [], weft = {} } = options;
  if (planOnly || profile !== undefined) return undefined;
  return acquireDevice(env.weft.wasm, deviceRequest({ weft }), ownDevice({ executionProviders }));
}

/** Says whether, in how much memory and how fast a model will run, without its weights. Several models are ranked. */
export async function assess(models: FileLike | readonly FileLike[], options: AssessOptions = {}): Promise<Assessment> {
  const { signal, profile = 'default', seconds = 3, weightless = false } = options;
  const sizes = (['batch', 'tokens', 'context', 'imageSize'] as const).map((role) => wholeNumber(role, options[role]));
  const budget = wholeNumber('memoryBudget', options.memoryBudget, Number.MAX_SAFE_INTEGER);
  const device = await chooseDevice(options);
  if (device?.gpu.lost) throw device.gpu.lost;
  const core = device?.core ?? (await acquireCore(env.weft.wasm));
  signal?.throwIfAborted();

  const { wasm, heap } = core;
  const call = wasm.weft_assess_new(
    ...sizes,
    budget,
    Number(seconds),
    freeMemory(),
    options.f16Products === true,
    weightless,
  );
  const readers: { close(): void }[] = [];
  const abort = () => {
    wasm.weft_assess_abort(call);
    for (const reader of readers) reader.close();
  };
  signal?.addEventListener('abort', abort);
  try {
    passValues(core, call, options);
    const list: readonly FileLike[] = Array.isArray(models) ? models : [models as FileLike];
    for (const [index, model] of list.entries()) {
      readers.push(passModel(core, call, model, `model ${index}`, options.headers));
    }
    const [name, info] = typeof profile === 'string' ? [profile, 0] : ['', newSavedInfo(core, [profile].flat()[0])];
    const assessment = await perform(core, device, () =>
      wasm.weft_assess_start(call, device?.handle ?? 0, info, heap.text(name)),
    );
    signal?.throwIfAborted();
    return assessment;
  } catch (error) {
    throw signal?.aborted ? signal.reason : error;
  } finally {
    signal?.removeEventListener('abort', abort);
    if (!core.crashed) wasm.weft_assess_free(call);
  }
}

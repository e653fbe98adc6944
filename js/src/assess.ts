import type { Assessment, AssessOptions, SavedDevice } from './assess-types.js';
import { type AssessJob, freeMemory } from './core/assess-abi.js';
import { type Core, NO_ERROR } from './core/core.js';
import { type Pointer, setOptions } from './core/exports.js';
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
    ({ component, result, m, n, k, typed = false }) =>
      [layoutOf(component).number, layoutOf(result).number, m, n, k, typed] as const,
  );
  const info = wasm.weft_js_info_new(
    heap.text(String(saved.name), 0),
    heap.text(saved.vendor ?? '', 1),
    heap.text('', 2),
    false,
    false,
  );
  wasm.weft_js_info_set_limits(info, ...limits);
  const hasHalves = saved.features?.includes('shader-f16') ?? false;
  wasm.weft_js_info_set_features(info, hasHalves, saved.min_subgroup_size ?? 0, saved.max_subgroup_size ?? 0);
  for (const matrix of matrices) wasm.weft_js_info_add_matrix(info, ...matrix);
  return info;
}

function passValues({ wasm, heap }: Core, call: Pointer, feeds: Pointer, options: AssessOptions): void {
  const { freeDimensionOverrides = {}, hints = {}, inputs = {} } = options;
  for (const [name, size] of Object.entries(freeDimensionOverrides)) {
    wasm.weft_call_fix_dimension(call, heap.text(name), BigInt(wholeNumber(`the dimension ${quote(name)}`, size)));
  }
  for (const [node, value] of Object.entries(typeof hints === 'number' ? { '*': hints } : hints)) {
    wasm.weft_call_hint(call, heap.text(node), BigInt(wholeNumber('a hint', value)));
  }
  for (const [name, { type, dims, data }] of Object.entries(inputs)) {
    const layout = layoutOf(type);
    checkData(layout, data, dims);
    const at = wasm.weft_js_feeds_add_host(feeds, heap.text(name), layout.number, heap.shape(dims, 1), dims.length);
    if (at !== 0) heap.bytes.set(new Uint8Array(data.buffer, data.byteOffset, data.byteLength), at >>> 0);
  }
}

interface OpenModel {
  readonly pointer: Pointer;
  /** What to close to stop the reading. */
  readonly reader: { close(): void };
}

function openModel(core: Core, model: FileLike, label: string, headers?: HeadersInit): OpenModel {
  const reference = typeof model === 'string' || model instanceof URL ? String(model) : undefined;
  const address = reference === undefined || reference.startsWith('hf:') ? reference : platform.locate(reference).href;
  const name = reference ?? (model as File | undefined)?.name ?? label;
  const reader =
    address && /^(hf|https?):/.test(address) ? new RemoteRanges(address, headers) : new ModelFiles(model, [], name);
  const id = reader instanceof RemoteRanges ? core.ranges.add(reader) : core.files.add(reader);
  return { pointer: core.wasm.weft_js_model_new(reader instanceof RemoteRanges, id, core.heap.text(name)), reader };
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
  const roles = ['batch', 'tokens', 'context', 'imageSize'] as const;
  const sizes = Object.fromEntries(roles.map((role) => [role, wholeNumber(role, options[role])]));
  const memoryBudget = wholeNumber('memoryBudget', options.memoryBudget, Number.MAX_SAFE_INTEGER);
  const start = performance.now();
  const device = await chooseDevice(options);
  const openingMs = performance.now() - start;
  if (device?.gpu.lost) throw device.gpu.lost;
  const core = device?.core ?? (await acquireCore(env.weft.wasm));
  signal?.throwIfAborted();

  const { wasm, heap } = core;
  const [call, feeds] = [wasm.weft_js_assessment_new(), wasm.weft_feeds_new()];
  const f16Products = options.f16Products === true;
  setOptions(wasm, call, { ...sizes, memoryBudget, seconds, freeHostMemory: freeMemory(), f16Products, weightless });
  const list: readonly FileLike[] = Array.isArray(models) ? models : [models as FileLike];
  const opened: OpenModel[] = [];
  const pointers = wasm.weft_allocate(4 * list.length);
  const abort = () => {
    wasm.weft_call_abort(call);
    for (const { reader } of opened) reader.close();
  };
  signal?.addEventListener('abort', abort);
  try {
    passValues(core, call, feeds, options);
    for (const model of list) opened.push(openModel(core, model, `model ${opened.length}`, options.headers));
    heap.words.set(
      opened.map(({ pointer }) => pointer),
      pointers >>> 2,
    );
    const info = typeof profile === 'string' ? 0 : newSavedInfo(core, [profile].flat()[0]);
    const subject = [pointers, list.length, feeds] as const;
    const assessment = await perform(core, device, () => {
      if (device) wasm.weft_assess(call, device.handle, ...subject);
      else if (typeof profile === 'string') wasm.weft_assess_for_profile(call, heap.text(profile), ...subject);
      else wasm.weft_js_assess_for_info(call, info, ...subject);
    });
    signal?.throwIfAborted();
    // A first session would have had to load the core and open the device.
    for (const answer of [assessment, ...(assessment.variants ?? [])]) {
      if (answer.loadMs !== undefined) answer.loadMs += openingMs;
    }
    return assessment;
  } catch (error) {
    throw signal?.aborted ? signal.reason : error;
  } finally {
    signal?.removeEventListener('abort', abort);
    if (!core.crashed) {
      for (const { pointer } of opened) wasm.weft_model_free(pointer);
      wasm.weft_free(pointers);
      wasm.weft_feeds_free(feeds);
      wasm.weft_call_free(call);
    }
  }
}

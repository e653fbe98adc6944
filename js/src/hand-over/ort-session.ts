import type * as Ort from 'onnxruntime-common';
import { checkData, layoutOf, rawArray } from '../dtypes.js';
import type { Engine } from '../engine.js';
import { env } from '../env.js';
import { asWeftError, badInput, quote, WeftError } from '../errors.js';
import { fill, type RunRequest } from '../fetches.js';
import type { Versions } from '../files/model-files.js';
import { type OnnxRuntime, platform } from '../platform/platform.js';
import { Queue } from '../queue.js';
import { Tensor, type TensorData } from '../tensor.js';
import type { Feeds, FileLike, Outputs, SessionOptions, Stats, TensorLike, ValueMetadata } from '../types.js';
import { externalLocations, localPath, type OrtFiles, readFiles } from './ort-files.js';

let runtime: Promise<OnnxRuntime> | undefined;

async function loadRuntime(): Promise<OnnxRuntime> {
  const loaded = await platform.loadOnnxRuntime().catch((error) => {
    runtime = undefined;
    throw asWeftError(error, 'internal', 'cannot load it');
  });
  // The app's paths and bytes are of whichever version its libraries were made for.
  const { wasmPaths: _paths, wasmBinary: _binary, ...flags } = env.wasm;
  Object.assign(loaded.ort.env.wasm, flags);
  loaded.ort.env.logLevel = env.logLevel ?? 'warning';
  return loaded;
}

async function openSession(
  model: FileLike,
  options: SessionOptions,
  earlier?: Versions,
): Promise<Ort.InferenceSession> {
  runtime ??= loadRuntime();
  const { externalData = [], preferredOutputLocation: _onGpu, enableGraphCapture: _capture, ...rest } = options;
  const given = externalData.flatMap((entry) => (typeof entry === 'string' ? [] : [entry.path]));
  const path = localPath(model) && (await runtime).isNative ? localPath(model) : undefined;
  const [{ ort }, files] = await Promise.all([runtime, readFiles(model, options, { path, external: given, earlier })]);
  const create = ({ model: source, externalData }: OrtFiles) => {
    const all = { ...rest, executionProviders: ['cpu'], ...(externalData.length > 0 && { externalData }) };
    return ort.InferenceSession.create(source as Uint8Array, all as Ort.InferenceSession.SessionOptions);
  };
  try {
    return await create(files);
  } catch (error) {
    // Weft finds external files beside the model. Few models have any, and looking for their names takes time.
    const whole = path ? await readFiles(model, options, { external: [], earlier }) : files;
    const external = externalLocations(whole.model as Uint8Array);
    if (external.every((location) => given.includes(location))) throw error;
    return create(await readFiles(model, options, { path, external, earlier }));
  }
}

/** A session that the real ONNX Runtime runs on the CPU. */
export class OrtSession implements Engine {
  readonly name = 'onnxruntime';
  readonly inputs: readonly ValueMetadata[];
  readonly outputs: readonly ValueMetadata[];
  private readonly queue = new Queue();
  /** Memory for the copy of each feed. Fresh pages would cost several times as much as the copying. */
  private readonly spare = new Map<string, ArrayBuffer>();

  private constructor(
    private readonly session: Ort.InferenceSession,
    private readonly writesProfile: boolean,
  ) {
    // An app's own copy may be older than metadata.
    const unknown = (name: string) => ({ name, isTensor: false as const });
    this.inputs = session.inputMetadata ?? session.inputNames.map(unknown);
    this.outputs = session.outputMetadata ?? session.outputNames.map(unknown);
  }

  /** The files must have the `earlier` versions, if Weft has been running them. */
  static async create(model: FileLike, options: SessionOptions, earlier?: Versions): Promise<OrtSession> {
    const session = await openSession(model, options, earlier).catch((error) => {
      throw asWeftError(error, 'bad-model', 'cannot load the model');
    });
    if (options.signal?.aborted) await session.release();
    options.signal?.throwIfAborted();
    return new OrtSession(session, options.enableProfiling === true);
  }

  startAfter(earlier: Promise<void>): void {
    this.queue.add(() => earlier);
  }

  /** ONNX Runtime reads its feeds some time after the call, so it gets copies. */
  run(feeds: Feeds, request: RunRequest): Promise<Outputs> {
    const taken = Object.entries(feeds).map(([name, tensor]) => this.take(name, tensor));
    const copies = Promise.all(taken);
    copies.catch(() => {});
    return this.queue.add(async () => {
      const entries = await copies;
      const outputs = await this.perform(Object.fromEntries(entries), request);
      for (const [name, { data }] of entries) {
        if (ArrayBuffer.isView(data)) this.spare.set(name, data.buffer as ArrayBuffer);
      }
      return outputs;
    });
  }

  /** Runs at once, on feeds that are on the CPU and that nobody will change. */
  async perform(feeds: Feeds, { names, targets, signal }: RunRequest): Promise<Outputs> {
    signal?.throwIfAborted();
    const wanted = names ?? this.session.outputNames;
    const results = await this.session.run(feeds as Ort.InferenceSession.FeedsType, wanted).catch((error) => {
      throw asWeftError(error, 'bad-input', 'ONNX Runtime refuses the call');
    });
    const entries = wanted.flatMap((name) => {
      const result = results[name];
      if (!result) return [];
      const output = Tensor.assemble(result.type, result.dims, result.data, undefined);
      const target = targets?.[name];
      if (target) fill(undefined, name, target, output);
      return [[name, target ?? output] as const];
    });
    return Object.fromEntries(entries);
  }

  profile(): Promise<never> {
    const problem = 'ONNX Runtime runs this session, so it has no kernels to time';
    return Promise.reject(new WeftError('unsupported', `${problem}; create it with handOver: "never"`));
  }

  endProfiling(): void {
    if (this.writesProfile) this.session.endProfiling();
  }

  stats(): Stats {
    const counts = { dispatches: 0, variants: 0, pipelines: 0, buffers: 0, bindGroups: 0 };
    return { ...counts, weightBytes: 0, activationBytes: 0, peakBytes: 0 };
  }

  release(): Promise<void> {
    return this.queue.add(() => {
      this.spare.clear();
      return this.session.release();
    });
  }

  /** Everything before the first `await` happens at the call. */
  private async take(name: string, tensor: TensorLike): Promise<[string, TensorLike]> {
    try {
      if (typeof tensor?.type !== 'string') throw badInput('it is not a tensor; pass new Tensor(type, data, dims)');
      const described = { type: tensor.type, dims: Array.from(tensor.dims), location: 'cpu' };
      if (tensor.location !== 'gpu-buffer') return [name, { ...described, data: this.copy(name, tensor) }];
      const { onGpu } = tensor as Partial<Tensor>;
      if (!onGpu?.download)
        throw badInput('it is on the GPU, and ONNX Runtime runs this session; feed it from the CPU');
      return [name, { ...described, data: await onGpu.download() }];
    } catch (error) {
      throw error instanceof WeftError ? new WeftError(error.kind, `input ${quote(name)}: ${error.message}`) : error;
    }
  }

  private copy(name: string, { type, dims, data }: TensorLike): TensorData {
    if (type === 'string') return Array.from(data as string[]);
    const layout = layoutOf(type);
    checkData(layout, data, dims);
    const { byteOffset, byteLength, length } = data;
    const spare = this.spare.get(name);
    this.spare.delete(name);
    // ONNX Runtime's proxy worker takes a buffer away, which leaves it empty. A cache grows with each call.
    const fits = spare !== undefined && spare.byteLength >= Math.max(byteLength, 1);
    const buffer = fits ? spare : new ArrayBuffer(byteLength + (spare?.byteLength ? byteLength >>> 2 : 0));
    new Uint8Array(buffer).set(new Uint8Array(data.buffer, byteOffset, byteLength));
    return new (rawArray(layout))(buffer, 0, length);
  }
}

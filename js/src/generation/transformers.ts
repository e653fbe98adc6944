// Puts a transformers.js model's generation on `InferenceSession.generate`. Nothing of that library is imported, so
// this serves whichever copy the app has.
import { badInput, WeftError } from '../errors.js';
import type { InferenceSession } from '../inference-session.js';
import type { GenerateOptions, Generation } from './generation.js';

type Settings = Record<string, unknown>;

interface IdTensor {
  readonly dims: number[];
  readonly data: BigInt64Array;
  tolist(): bigint[][];
}

interface Arguments extends Settings {
  inputs?: IdTensor;
  input_ids?: IdTensor;
  attention_mask?: IdTensor;
  streamer?: { put(ids: bigint[][]): void; end(): void };
}

/** What this uses of PreTrainedModel, in versions 3 and 4. */
interface Model {
  readonly sessions: { readonly model?: InferenceSession };
  readonly config: { readonly is_encoder_decoder?: boolean };
  generate(given: Arguments): Promise<unknown>;
  _prepare_generation_config(config: unknown, given: Settings): Settings;
  _get_logits_processor(config: Settings, length: number): { processors: unknown[] };
  _get_stopping_criteria(config: Settings, more: unknown): (ids: bigint[][]) => boolean[];
}

const USUAL_LOOP_ARGUMENTS = ['logits_processor', 'past_key_values', 'inputs_embeds', 'position_ids', 'pixel_values'];

function canHonour(model: Model, given: Arguments, config: Settings, length: number): boolean {
  // Any processor besides these two is beyond the sampler.
  const others = model._get_logits_processor({ ...config, repetition_penalty: null, do_sample: false }, length);
  return (
    model.sessions.model?.engine === 'weft' &&
    !model.config.is_encoder_decoder &&
    others.processors.length === 0 &&
    USUAL_LOOP_ARGUMENTS.every((name) => (given[name] ?? null) === null) &&
    (given.attention_mask?.data.every((bit) => Number(bit) === 1) ?? true) &&
    !config.return_dict_in_generate &&
    !(Number(config.num_beams) > 1 || Number(config.num_return_sequences) > 1)
  );
}

function optionsFor(config: Settings, given: Arguments): GenerateOptions {
  const number = (value: unknown) => (value ?? undefined) as number;
  const sampling = {
    temperature: number(config.temperature) ?? 1,
    topK: number(config.top_k),
    topP: number(config.top_p),
  };
  return {
    ...(config.do_sample ? sampling : {}),
    repetitionPenalty: number(config.repetition_penalty),
    seed: number(given.seed),
  };
}

function replaceGenerate(model: Model): void {
  const usual = model.generate.bind(model);
  // A chat sends its whole history with each turn.
  let latest: Generation<(number | null)[]> | undefined;

  model.generate = async (given) => {
    const input = given.inputs ?? given.input_ids;
    if (input?.dims?.length !== 2) return usual(given);
    const length = input.dims[1] as number;
    const config = model._prepare_generation_config(given.generation_config, given);
    if (!canHonour(model, given, config, length)) return usual(given);
    if (config.max_new_tokens !== null) config.max_length = length + Number(config.max_new_tokens);

    const rows = input.tolist();
    const maxNewTokens = Math.max(Number(config.max_length ?? Number.POSITIVE_INFINITY) - length, 1);
    const session = model.sessions.model as InferenceSession;
    const generation = session.generate(rows, {
      ...optionsFor(config, given),
      maxNewTokens,
      ...(latest && { from: latest }),
    });
    const earlier = latest;
    latest = generation;
    // A call that overlaps this one may still be reading the earlier generation.
    if (earlier && finished.has(earlier)) void earlier.dispose();

    const isOver = model._get_stopping_criteria(config, given.stopping_criteria);
    let steps = 0;
    try {
      for await (const tokens of generation) {
        if (steps++ === 0) given.streamer?.put(rows);
        const ids = tokens.map((token) => BigInt(token as number));
        for (const [row, id] of ids.entries()) rows[row]?.push(id);
        given.streamer?.put(ids.map((id) => [id]));
        if (isOver(rows).every(Boolean)) break;
      }
    } catch (error) {
      if (steps === 0 && error instanceof WeftError && error.kind === 'unsupported') return await usual(given);
      throw error;
    } finally {
      finished.add(generation);
      if (latest !== generation) void generation.dispose();
    }
    given.streamer?.end();
    const Tensor = input.constructor as new (type: string, data: BigInt64Array, dims: number[]) => unknown;
    return new Tensor('int64', BigInt64Array.from(rows.flat()), [rows.length, length + steps]);
  };
}

const finished = new WeakSet<object>();
const replaced = new WeakSet<object>();

/**
 * Makes a transformers.js text-generation pipeline, or its model, sample on the GPU and keep its cache between calls.
 * A call with options that this cannot honour takes the usual loop.
 */
export function generateOnGpu<Target extends object>(target: Target): Target {
  const model = (Object(target).model ?? target) as Model;
  if (typeof model?._prepare_generation_config !== 'function')
    throw badInput('that is no pipeline or model of transformers.js 3 or 4; pass one, once it has loaded');
  if (!replaced.has(model)) replaceGenerate(model);
  replaced.add(model);
  return target;
}

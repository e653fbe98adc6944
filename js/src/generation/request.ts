import { GENERATION_OPTIONS } from '../core/exports.js';
import { badInput, wholeNumber } from '../errors.js';

export type TokenIds = ArrayLike<number> | ArrayLike<bigint>;

export interface SamplingOptions {
  /** 256 by default. */
  maxNewTokens?: number;
  /** A prompt ends after giving one of these. */
  stopTokens?: TokenIds;
  /** 0 takes the likeliest token. That is the default unless topK or topP is given, and then it is 1. */
  temperature?: number;
  topK?: number;
  topP?: number;
  repetitionPenalty?: number;
  seed?: number;
}

/** A caller's arguments, checked and copied. */
export interface GenerationRequest {
  readonly prompts: number[][];
  /** Each is an option's number in the core, and a value. */
  readonly settings: (readonly [number, number])[];
}

export const isList = (value: unknown): value is ArrayLike<unknown> =>
  Array.isArray(value) || ArrayBuffer.isView(value);

function tokenIds(what: string, ids: unknown): number[] {
  if (!isList(ids)) throw badInput(`${what} is not a list of token ids; pass an array of them from the tokenizer`);
  return Array.from(ids, (id) => wholeNumber('a token id', typeof id === 'bigint' ? Number(id) : (id ?? null)));
}

function valuesOf(name: keyof SamplingOptions, value: unknown): number[] {
  if (value === undefined) return [];
  if (name === 'stopTokens') return tokenIds(name, value);
  if (name === 'maxNewTokens' && value === Number.POSITIVE_INFINITY) return [value];
  if (name === 'maxNewTokens' || name === 'topK' || name === 'seed')
    return [wholeNumber(name, value, Number.MAX_SAFE_INTEGER)];
  if (typeof value !== 'number') throw badInput(`${name} cannot be ${String(value)}; use a number`);
  return [value];
}

export function parseRequest(prompts: ArrayLike<unknown>, options: SamplingOptions): GenerationRequest {
  return {
    prompts: Array.from(prompts, (prompt) => tokenIds('a prompt', prompt)),
    settings: GENERATION_OPTIONS.flatMap((name, number) =>
      valuesOf(name, options[name]).map((value) => [number, value] as const),
    ),
  };
}

import { badInput } from '../errors.js';
import { type GenerationRequest, isList, parseRequest, type SamplingOptions } from './request.js';
import type { TokenSource } from './token-source.js';

export interface GenerateOptions extends SamplingOptions {
  /** A lone prompt goes on from this one's cache, as far as their tokens agree. */
  from?: Generation<unknown>;
  signal?: AbortSignal;
}

const forgotten = new FinalizationRegistry((source: TokenSource) => void source.free());

/** A stream of new tokens. It holds their cache until it is disposed. */
export class Generation<Step = number> implements AsyncIterable<Step> {
  readonly #source: TokenSource;
  readonly #isBatch: boolean;
  readonly #signal: AbortSignal | undefined;

  /** @internal */
  constructor(
    prompts: unknown,
    options: GenerateOptions,
    start: (request: GenerationRequest, earlier?: TokenSource) => TokenSource,
  ) {
    const { from, signal } = options;
    if (from !== undefined && !(#source in Object(from)))
      throw badInput('"from" is not a generation; pass what an earlier call of generate returned');
    this.#isBatch = Array.isArray(prompts) && isList(prompts[0]);
    this.#signal = signal;
    const request = parseRequest(this.#isBatch ? (prompts as unknown[]) : [prompts], options);
    this.#source = start(request, from === undefined ? from : from.#source);
    forgotten.register(this, this.#source, this);
  }

  /** @internal Keeps Vue from wrapping it in a proxy. */
  get [Symbol.toStringTag](): string {
    return 'Generation';
  }

  /** How many of the prompt's tokens the first step took from the earlier generation. */
  get reusedTokens(): number {
    return this.#source.reusedTokens;
  }

  /** A loop that was left can be entered again. */
  async *[Symbol.asyncIterator](): AsyncGenerator<Step, void> {
    for (;;) {
      const tokens = await this.#source.next(this.#signal);
      if (!tokens) return;
      yield (this.#isBatch ? tokens.map((token) => (token < 0 ? null : token)) : tokens[0]) as Step;
    }
  }

  dispose(): Promise<void> {
    forgotten.unregister(this);
    return this.#source.free();
  }
}

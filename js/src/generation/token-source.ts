import { Call } from '../core/call.js';
import type { Pointer } from '../core/exports.js';
import { badInput } from '../errors.js';
import type { LoadedModel } from '../loaded-model.js';
import type { Queue } from '../queue.js';
import type { GenerationRequest } from './request.js';

/** What a session lends to its generations. */
export interface GenerationHost {
  readonly queue: Queue;
  /** Those that hold memory. */
  readonly sources: Set<TokenSource>;
  /** On a new device, if the last one was lost. */
  currentModel(): Promise<LoadedModel>;
}

/** A WeftGeneration of the core's. Its calls take turns with the session's. */
export class TokenSource {
  reusedTokens = 0;
  private held: { readonly model: LoadedModel; readonly pointer: Pointer } | undefined;
  private failure: unknown;

  constructor(
    private readonly host: GenerationHost,
    request: GenerationRequest,
    earlier?: TokenSource,
  ) {
    if (earlier && earlier.host !== host)
      throw badInput('the earlier generation is of another session; go on from one of this session');
    host.queue
      .add(async () => this.start(await host.currentModel(), request, earlier))
      .catch((error) => {
        this.failure = error;
      });
  }

  /** Each prompt's next token, or -1 after its last. Undefined once all have ended. */
  next(signal?: AbortSignal): Promise<number[] | undefined> {
    return this.host.queue.add(async () => {
      if (!this.held) throw this.failure ?? badInput('the generation or its session was released; start a new one');
      const { model, pointer } = this.held;
      const { core, gpu } = model.caller.device;
      if (gpu.lost) throw gpu.lost;
      const call = new Call(model.caller);
      await call.perform(() => core.wasm.weft_generation_next(call.pointer, pointer), signal);
      this.reusedTokens = core.wasm.weft_generation_reused_tokens(pointer);
      return call.outputs[0] && Array.from(call.outputs[0].data as BigInt64Array, Number);
    });
  }

  free(): Promise<void> {
    return this.host.queue.add(async () => this.freeNow());
  }

  /** For a caller whose turn it is. */
  freeNow(): void {
    const core = this.held?.model.caller.device.core;
    if (this.held && !core?.crashed) core?.wasm.weft_generation_free(this.held.pointer);
    this.held = undefined;
    this.host.sources.delete(this);
  }

  private start(model: LoadedModel, { prompts, settings }: GenerationRequest, earlier?: TokenSource): void {
    const { wasm, heap } = model.caller.device.core;
    const pointer = wasm.weft_generation_new(model.session, earlier?.held?.pointer ?? 0);
    this.held = { model, pointer };
    this.host.sources.add(this);
    for (const ids of prompts) wasm.weft_generation_add_prompt(pointer, heap.shape(ids, 1), ids.length);
    for (const [option, value] of settings) wasm.weft_generation_set(pointer, option, value);
  }
}

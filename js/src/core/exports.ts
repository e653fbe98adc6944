/** An address in wasm memory. Those above 2 GiB arrive negative, so use `>>> 0` before reading there. */
export type Pointer = number;

/** WeftOption of include/weft/weft_c.h, in its order. */
const OPTIONS = [
  'memoryBudget',
  'f16Products',
  'fuse',
  'allowHost',
  'keepStateOnGpu',
  'batch',
  'tokens',
  'context',
  'imageSize',
  'seconds',
  'freeHostMemory',
  'weightless',
  'repeatable',
] as const;

type Options = Partial<Record<(typeof OPTIONS)[number], number | boolean>>;

export function setOptions(wasm: Exports, call: Pointer, options: Options): void {
  for (const [number, name] of OPTIONS.entries()) {
    if (options[name] !== undefined) wasm.weft_call_set(call, number, Number(options[name]));
  }
}

/** WeftGenerationOption, likewise. */
export const GENERATION_OPTIONS = [
  'maxNewTokens',
  'temperature',
  'topK',
  'topP',
  'repetitionPenalty',
  'seed',
  'stopTokens',
] as const;

/** What the package uses of include/weft/weft_c.h. */
interface CInterface {
  weft_device_free(device: Pointer): void;
  weft_model_free(model: Pointer): void;
  weft_tensor_free(tensor: Pointer): void;
  weft_tensor_download(call: Pointer, tensor: Pointer): void;
  weft_feeds_new(): Pointer;
  weft_feeds_free(feeds: Pointer): void;
  weft_call_free(call: Pointer): void;
  weft_call_abort(call: Pointer): void;
  weft_call_set(call: Pointer, option: number, value: number): void;
  weft_call_fix_dimension(call: Pointer, name: Pointer, size: bigint): void;
  weft_call_hint(call: Pointer, node: Pointer, value: bigint): void;
  weft_call_fetch(call: Pointer, name: Pointer): void;
  weft_call_keep_on_gpu(call: Pointer, name: Pointer): void;
  weft_session_new(): Pointer;
  weft_session_load(call: Pointer, session: Pointer, device: Pointer, model: Pointer): void;
  weft_session_run(call: Pointer, session: Pointer, feeds: Pointer): void;
  weft_session_tune(call: Pointer, session: Pointer): void;
  weft_session_improve(call: Pointer, session: Pointer): void;
  weft_session_can_improve(session: Pointer): number;
  weft_session_free(session: Pointer): void;
  weft_generation_new(session: Pointer, earlier: Pointer): Pointer;
  weft_generation_add_prompt(generation: Pointer, ids: Pointer, count: number): void;
  weft_generation_set(generation: Pointer, option: number, value: number): void;
  weft_generation_next(call: Pointer, generation: Pointer): void;
  weft_generation_reused_tokens(generation: Pointer): number;
  weft_generation_free(generation: Pointer): void;
  weft_assess(call: Pointer, device: Pointer, models: Pointer, count: number, feeds: Pointer): void;
  weft_assess_for_profile(call: Pointer, profile: Pointer, models: Pointer, count: number, feeds: Pointer): void;
}

/** The others are marked WEFT_EXPORT in hosts/wasm, where they are described. */
export interface Exports extends CInterface {
  readonly memory: WebAssembly.Memory;
  weft_allocate(size: number): Pointer;
  weft_free(memory: Pointer): void;
  weft_finish(signal: Pointer, errorKind: number, message: Pointer): void;

  weft_js_info_new(name: Pointer, vendor: Pointer, backend: Pointer, software: boolean, timestamps: boolean): Pointer;
  weft_js_info_set_limits(info: Pointer, ...limits: number[]): void;
  weft_js_info_set_features(info: Pointer, f16: boolean, minSubgroupSize: number, maxSubgroupSize: number): void;
  weft_js_info_set_quirks(
    info: Pointer,
    zeroesSerially: boolean,
    needsBypasses: boolean,
    lacksPackedDots: boolean,
    lacksHalfCasts: boolean,
  ): void;
  weft_js_info_add_matrix(
    info: Pointer,
    component: number,
    result: number,
    m: number,
    n: number,
    k: number,
    isTyped: boolean,
  ): void;
  weft_js_set_text(text: Pointer, value: Pointer): void;
  weft_js_device_note_loss(device: Pointer): void;
  weft_js_device_new(id: number, info: Pointer): Pointer;

  weft_js_pool_new(device: Pointer): Pointer;
  weft_js_pool_free(pool: Pointer): void;
  weft_js_feeds_add_host(feeds: Pointer, name: Pointer, dtype: number, shape: Pointer, rank: number): Pointer;
  weft_js_feeds_add_block(
    feeds: Pointer,
    name: Pointer,
    dtype: number,
    shape: Pointer,
    rank: number,
    block: number,
  ): void;
  weft_js_feeds_add_tensor(
    feeds: Pointer,
    name: Pointer,
    tensor: Pointer,
    shape: Pointer,
    rank: number,
    mirror: number,
    pool: Pointer,
  ): void;
  weft_js_feeds_add_buffer(
    feeds: Pointer,
    name: Pointer,
    dtype: number,
    shape: Pointer,
    rank: number,
    device: Pointer,
    buffer: number,
    size: number,
    pool: Pointer,
  ): void;

  weft_js_tensor_buffer(tensor: Pointer): number;
  weft_js_tensor_withdraw(tensor: Pointer): void;

  weft_js_call_new(): Pointer;
  weft_js_assessment_new(): Pointer;
  weft_js_model_new(isRemote: boolean, id: number, name: Pointer): Pointer;
  weft_js_assess_for_info(call: Pointer, info: Pointer, models: Pointer, count: number, feeds: Pointer): void;
  weft_js_session_profile(call: Pointer, session: Pointer, feeds: Pointer): void;
  weft_js_session_values(session: Pointer): Pointer;
  weft_js_session_stats(session: Pointer): Pointer;
  weft_js_reply_set(reply: Pointer, fileSize: number, ignoresRanges: boolean): void;
  weft_js_reply_add(reply: Pointer, size: number): Pointer;
}

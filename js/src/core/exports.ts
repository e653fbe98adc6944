import type { AssessExports } from './assess-abi.js';

/** An address in wasm memory. Those above 2 GiB arrive negative, so use `>>> 0` before reading there. */
export type Pointer = number;

/** The functions marked WEFT_EXPORT in hosts/wasm, where they are described. */
export interface Exports extends AssessExports {
  readonly memory: WebAssembly.Memory;
  weft_allocate(size: number): Pointer;
  weft_free(memory: Pointer): void;
  weft_finish(signal: Pointer, errorKind: number, message: Pointer): void;

  weft_info_new(name: Pointer, vendor: Pointer, backend: Pointer, software: boolean, timestamps: boolean): Pointer;
  weft_info_set_limits(info: Pointer, ...limits: number[]): void;
  weft_info_set_features(info: Pointer, f16: boolean, minSubgroupSize: number, maxSubgroupSize: number): void;
  weft_info_set_quirks(info: Pointer, zeroesSerially: boolean, needsBypasses: boolean): void;
  weft_info_add_matrix(info: Pointer, component: number, result: number, m: number, n: number, k: number): void;
  weft_device_note_loss(device: Pointer): void;
  weft_device_new(id: number, info: Pointer): Pointer;
  weft_device_free(device: Pointer): void;

  weft_pool_new(device: Pointer): Pointer;
  weft_pool_free(pool: Pointer): void;
  weft_feeds_new(): Pointer;
  weft_feeds_free(feeds: Pointer): void;
  weft_feeds_add_host(feeds: Pointer, name: Pointer, dtype: number, shape: Pointer, rank: number): Pointer;
  weft_feeds_add_block(feeds: Pointer, name: Pointer, dtype: number, shape: Pointer, rank: number, block: number): void;
  weft_feeds_add_tensor(
    feeds: Pointer,
    name: Pointer,
    tensor: Pointer,
    shape: Pointer,
    rank: number,
    mirror: number,
    pool: Pointer,
  ): void;
  weft_feeds_add_buffer(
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

  weft_call_new(): Pointer;
  weft_call_free(call: Pointer): void;
  weft_call_abort(call: Pointer): void;
  weft_call_fix_dimension(call: Pointer, name: Pointer, size: number): void;
  weft_call_set_options(call: Pointer, memoryBudget: number, fuse: boolean, zeroKernel: number): void;
  weft_call_allow_host(call: Pointer): void;
  weft_call_set_tuning(call: Pointer, f16Products: boolean, tileTable: Pointer): void;
  weft_call_set_feeds(call: Pointer, feeds: Pointer): void;
  weft_call_fetch(call: Pointer, name: Pointer): void;
  weft_call_keep_on_gpu(call: Pointer, name: Pointer): void;
  weft_start_create(call: Pointer, session: Pointer, device: Pointer, files: number, name: Pointer): void;
  weft_start_run(call: Pointer, session: Pointer): void;
  weft_start_profile(call: Pointer, session: Pointer): void;
  weft_start_download(tensor: Pointer): void;

  weft_session_new(): Pointer;
  weft_session_free(session: Pointer): void;
  weft_session_stats(session: Pointer): Pointer;
  weft_tensor_buffer(tensor: Pointer): number;
  weft_tensor_withdraw(tensor: Pointer): void;
  weft_tensor_free(tensor: Pointer): void;
}

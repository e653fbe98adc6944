import { messageOf, WeftError } from '../errors.js';
import { platform } from '../platform/platform.js';
import { assessImports } from './assess-abi.js';
import { blockImports } from './blocks.js';
import { callImports } from './call.js';
import { Core } from './core.js';
import { deviceImports, fileImports } from './imports.js';

/** What the C library hears when it asks for files or the environment. */
const ENOSYS = 52;

async function instantiate(source: Response | BufferSource, imports: WebAssembly.Imports) {
  if (!('ok' in source)) return WebAssembly.instantiate(source, imports);
  if (!source.ok) throw new Error(`${source.url} answered ${source.status}`);
  if (source.headers.get('Content-Type') === 'application/wasm')
    return WebAssembly.instantiateStreaming(source, imports);
  return WebAssembly.instantiate(await source.arrayBuffer(), imports);
}

export async function loadCore(override: string | URL | BufferSource | undefined): Promise<Core> {
  const core = new Core();
  const wasi = {
    clock_time_get(_clock: number, _precision: bigint, at: number) {
      new DataView(core.heap.bytes.buffer).setBigUint64(at >>> 0, BigInt(Math.round(performance.now() * 1e6)), true);
      return 0;
    },
    random_get(at: number, size: number) {
      crypto.getRandomValues(core.heap.bytes.subarray(at >>> 0, (at >>> 0) + size));
      return 0;
    },
  };
  const imports = {
    weft: {
      ...deviceImports(core),
      ...fileImports(core),
      ...callImports(core),
      ...blockImports(core),
      ...assessImports(core),
    },
    env: { emscripten_notify_memory_growth() {} },
    wasi_snapshot_preview1: new Proxy(wasi, { get: (known, name) => Reflect.get(known, name) ?? (() => ENOSYS) }),
  };
  try {
    const isAddress = typeof override === 'string' || override instanceof URL;
    const { instance } = await instantiate(
      await (isAddress ? fetch(override) : (override ?? platform.loadWasm())),
      imports,
    );
    core.attach(instance);
    (instance.exports._initialize as () => void)();
    return core;
  } catch (error) {
    const remedy = 'serve weft.wasm beside the script, or set env.weft.wasm to its URL or bytes';
    throw new WeftError('internal', `cannot load weft.wasm: ${messageOf(error)}; ${remedy}`);
  }
}

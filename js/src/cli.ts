// Runs the command-line tool's wasm on Dawn: `weft --host node`. hosts/wasm/cli_host.cpp is its other side.
import { spawnSync } from 'node:child_process';
import { fstatSync, readFileSync, writeSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { assessImports, freeMemory } from './core/assess-abi.js';
import { Core } from './core/core.js';
import type { Pointer } from './core/exports.js';
import { deviceImports, fileImports } from './core/imports.js';
import { messageOf } from './errors.js';
import { ModelFiles } from './files/model-files.js';
import { RemoteRanges } from './files/remote-ranges.js';
import { isSoftware, newDeviceInfo } from './gpu/capabilities.js';
import { Faults } from './gpu/faults.js';
import { offeredBy, openAdapter } from './gpu/open.js';
import { node } from './platform/node.js';
import { type Adapter, usePlatform } from './platform/platform.js';

interface CliExports {
  weft_cli_add_adapter(adapters: Pointer, info: Pointer): void;
  weft_cli_add_argument(argument: Pointer): void;
  weft_cli_start(): void;
}

const EXIT_DEVICE_FAILURE = 3;
const core = new Core();
const exported = () => core.wasm as unknown as CliExports;
let adapters: Adapter[] = [];

function complain(message: string): void {
  writeSync(2, `weft: ${message}\n`);
}

async function listAdapters(list: Pointer): Promise<void> {
  const best = (await node.requestAdapter({ powerPreference: 'high-performance' }))?.handle.info.device;
  const rank = (adapter: Adapter) => (adapter.handle.info.device === best ? 0 : isSoftware(offeredBy(adapter)) ? 2 : 1);
  adapters = (await node.listAdapters()).sort((a, b) => rank(a) - rank(b));
  for (const adapter of adapters) exported().weft_cli_add_adapter(list, newDeviceInfo(core, offeredBy(adapter)));
}

async function openDevice(index: number, defaultLimits: boolean, result: Pointer): Promise<void> {
  const { name } = adapters[index] as Adapter;
  // An adapter gives only one device.
  const fresh = (await node.listAdapters()).find((adapter) => adapter.name === name) as Adapter;
  const { handle } = await openAdapter(core, fresh, defaultLimits);
  core.heap.words[result >>> 2] = handle;
}

function runFetch(texts: Pointer, count: number): Pointer {
  const { heap } = core;
  const args = Array.from(heap.words.subarray(texts >>> 2, (texts >>> 2) + count), (text) => heap.readText(text));
  const program = process.env.WEFT_FETCH ?? 'weft-fetch';
  const { error, status, stdout } = spawnSync(program, args, {
    stdio: ['ignore', 'pipe', 'inherit'],
    encoding: 'utf8',
  });
  if (error)
    complain(`cannot run ${program}: ${messageOf(error)}; start the tool through ./weft, or pass a local file`);
  return heap.text(status === 0 ? stdout.replace(/\n$/, '') : '');
}

const imports = {
  ...deviceImports(core),
  ...fileImports(core),
  ...assessImports(core),
  cli_list_adapters: (list: Pointer, signal: Pointer) => core.resumeAfter(signal, listAdapters(list)),
  cli_open_device: (index: number, defaultLimits: number, result: Pointer, signal: Pointer) =>
    core.resumeAfter(signal, openDevice(index, defaultLimits !== 0, result)),
  cli_open_files(path: Pointer) {
    const name = core.heap.readText(path);
    return core.files.add(new ModelFiles(pathToFileURL(name), [], name));
  },
  cli_fetch: runFetch,
  cli_open_ranges: (address: Pointer) => core.ranges.add(new RemoteRanges(core.heap.readText(address))),
  cli_free_memory: freeMemory,
  cli_exit(code: number) {
    process.exitCode = code;
  },
};

interface Runtime {
  ENV: object;
  FS: { open(...args: unknown[]): { nfd: number; node: { mode: number } } };
}

function prepareRuntime({ ENV, FS }: Runtime): void {
  Object.assign(ENV, process.env);
  // Emscripten takes the mode of a symbolic link for that of its target, and so cannot list a linked folder.
  const { open } = FS;
  FS.open = (...args) => {
    const stream = open(...args);
    stream.node.mode = fstatSync(stream.nfd).mode;
    return stream;
  };
}

usePlatform(node);
// Emscripten's JavaScript gives the C library Node's file system.
const { default: startRuntime } = await import(new URL('./weft-cli.mjs', import.meta.url).href);
await startRuntime({
  preRun: [prepareRuntime],
  instantiateWasm(own: WebAssembly.Imports, receive: (instance: WebAssembly.Instance) => void) {
    const module = new WebAssembly.Module(readFileSync(new URL('./weft-cli.wasm', import.meta.url)));
    const instance = new WebAssembly.Instance(module, { ...own, weft: imports });
    core.attach(instance);
    receive(instance);
  },
});

for (const argument of process.argv.slice(2)) exported().weft_cli_add_argument(core.heap.text(argument));
const crash = (error: Error) => {
  complain(error.message);
  process.exitCode = EXIT_DEVICE_FAILURE;
};
core.enter({ faults: new Faults(), crash }, () => exported().weft_cli_start());

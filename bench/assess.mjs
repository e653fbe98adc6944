// Assesses one model through the npm package. Takes a JSON request; prints a JSON result.
const host = await import(globalThis.document ? './page-host.mjs' : './node-host.mjs');
const { request, runtime } = host;

const { runs, verdict, loadMs, firstRunMs, runMs, firstTokenMs } = await runtime.assess(
  host.address(request.model),
  request.options,
);
if (!runs) throw new Error(verdict);
const steady = firstTokenMs === undefined ? { run_ms: runMs } : { prefill_ms: firstTokenMs, decode_ms: runMs };
await host.finish({ load_ms: loadMs, first_run_ms: firstRunMs, ...steady });

/** Notes the engine of every run, if Weft is what the package imported. */
function watchEngines(engines) {
  const key = Object.getOwnPropertySymbols(globalThis).find(({ description }) => description?.startsWith('weft-onnx@'));
  const prototype = key && globalThis[key]?.InferenceSession.prototype;
  if (!prototype) return false;
  const { run } = prototype;
  prototype.run = function (...args) {
    engines.add(this.engine);
    return run.apply(this, args);
  };
  return true;
}

/** Uses one package. Each module of uses/ loads a model, and gives a function that runs it. */
export async function perform({ use, isForNode, repeats = 0, ...request }) {
  const nodeOnly = `./uses/node/${use}.mjs`;
  const { load } = await (isForNode ? import(/* @vite-ignore */ nodeOnly) : import(`./uses/${use}.mjs`));
  const engines = new Set();
  // Some packages import their runtime only when they load a model.
  const isWatched = watchEngines(engines);
  const start = performance.now();
  const run = await load(request);
  if (!isWatched) watchEngines(engines);
  const result = await run();
  const times = [performance.now() - start];
  while (times.length <= repeats) {
    const before = performance.now();
    await run();
    times.push(performance.now() - before);
  }
  return { engines: [...engines], result, times };
}

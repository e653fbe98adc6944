// What a host does for launch.mjs. It uses only what pages and Deno have in common.

async function runModel(url, { InferenceSession, Tensor }) {
  const runs = await (await fetch(`${url}/model/runs.json`)).json();
  const session = await InferenceSession.create(`${url}/model/model.onnx`, { executionProviders: ['webgpu'] });
  const results = [];
  const feeds = {};
  for (const run of runs) {
    for (const [name, { type, data, dims }] of Object.entries(run.feeds)) {
      feeds[name] = new Tensor(type, type === 'float16' ? new Float16Array(data) : data, dims);
    }
    const outputs = await session.run(feeds);
    for (const name of session.outputNames.filter((name) => name.startsWith('present'))) {
      feeds[name.replace('present', 'past_key_values')] = outputs[name];
    }
    const { dims, data } = outputs[Object.keys(run.outputs)[0]];
    results.push({ dims, data: [...data] });
  }
  return { engine: session.engine, dispatches: session.stats().dispatches, results };
}

/** `entry` is the package's module for this host. */
export async function work(url, entry) {
  const report = await import(entry)
    .then((weft) => runModel(url, weft))
    .catch((error) => ({ error: `${error}\n${error.stack}` }));
  await fetch(`${url}/model/runs.json`, { method: 'POST', body: JSON.stringify(report) });
}

const tasks = {
  async embed({ pipeline }, { model, options, sentences }) {
    const extractor = await pipeline('feature-extraction', model, options);
    const { dims, data } = await extractor(sentences);
    await extractor.dispose();
    return { dims, data: [...data] };
  },

  /** Sampling from the one best token is greedy too, but goes through the library's own TopK graph. */
  async generate({ AutoModelForCausalLM, Tensor }, { model, options, prompt, length }) {
    const decoder = await AutoModelForCausalLM.from_pretrained(model, options);
    const row = (values) => new Tensor('int64', BigInt64Array.from(values, BigInt), [1, values.length]);
    const request = { input_ids: row(prompt), attention_mask: row(prompt.map(() => 1)), max_length: length };
    const greedy = await decoder.generate(request);
    const sampled = await decoder.generate({ ...request, do_sample: true, top_k: 1 });
    await decoder.dispose();
    return { greedy: Array.from(greedy.data, Number), sampled: Array.from(sampled.data, Number) };
  },
};

/** Performs each task with the given version of transformers.js, on the models in `folder`. */
export async function perform(library, { folder, options, requests }) {
  Object.assign(library.env, { localModelPath: folder, allowLocalModels: true, allowRemoteModels: false });
  const results = { runtimes: Object.keys(library.env.backends.onnx.versions) };
  for (const [task, request] of Object.entries(requests)) {
    results[task] = await tasks[task](library, { ...request, options: { dtype: 'fp32', ...options } });
  }
  return results;
}

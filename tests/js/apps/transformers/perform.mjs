const libraries = { 4: () => import('@huggingface/transformers'), 3: () => import('transformers-3') };

/** Version 4 has a generator of its own, and version 3 draws from Math.random. */
function seed({ random }) {
  let state = 1;
  Math.random = () => {
    state = (state * 48271) % 2147483647;
    return state / 2147483647;
  };
  random?.seed(1);
}

const tasks = {
  async embed({ pipeline }, { model, options, sentences }) {
    const extractor = await pipeline('feature-extraction', model, options);
    const { dims, data } = await extractor(sentences, { pooling: 'mean', normalize: true });
    await extractor.dispose();
    return { dims, data: [...data] };
  },

  async generate(library, { model, options, prompt, length }) {
    const decoder = await library.AutoModelForCausalLM.from_pretrained(model, options);
    const row = (values) => new library.Tensor('int64', BigInt64Array.from(values, BigInt), [1, values.length]);
    const request = { input_ids: row(prompt), attention_mask: row(prompt.map(() => 1)), max_new_tokens: length };
    const greedy = await decoder.generate(request);
    seed(library);
    const sampled = await decoder.generate({ ...request, do_sample: true, top_k: 4 });

    // On ONNX Runtime, the rest takes the usual loop too.
    const { generateOnGpu } = await import('onnxruntime-web');
    generateOnGpu?.(decoder);
    const forward = decoder.forward.bind(decoder);
    let usualSteps = 0;
    decoder.forward = (inputs) => ++usualSteps && forward(inputs);
    const streamed = [];
    const streamer = { put: (ids) => streamed.push(String(ids)), end: () => streamed.push('end') };
    const history = [...Array.from(greedy.data, Number), 5];
    const later = { input_ids: row(history), attention_mask: row(history.map(() => 1)), max_new_tokens: 4 };
    const turns = [
      await decoder.generate({ ...request, streamer, repetition_penalty: 1.5 }),
      await decoder.generate({ ...request, eos_token_id: history[prompt.length + 2] }),
      await decoder.generate(later),
    ];
    if (generateOnGpu && usualSteps > 0) throw new Error('a call took the usual loop');
    turns.push(await decoder.generate({ ...later, no_repeat_ngram_size: 1 }));
    await decoder.dispose();
    const ids = (tensor) => Array.from(tensor.data, Number);
    return { greedy: ids(greedy), sampled: ids(sampled), streamed, turns: turns.map(ids) };
  },

  async transcribe({ pipeline }, { model, options, samples }) {
    const transcriber = await pipeline('automatic-speech-recognition', model, options);
    const pcm = new Int16Array(Uint8Array.from(atob(samples), (byte) => byte.charCodeAt(0)).buffer);
    const audio = Float32Array.from(pcm, (sample) => sample / 32768);
    const { text } = await transcriber(audio, { language: 'en', max_new_tokens: 10 });
    await transcriber.dispose();
    return text;
  },

  async classify({ pipeline, RawImage }, { model, options, size }) {
    const classifier = await pipeline('image-classification', model, options);
    const check = (at) => ((Math.floor(at / size) >> 3) + ((at % size) >> 3)) % 2;
    const pixels = Uint8ClampedArray.from({ length: size * size * 3 }, (_, i) => 220 * check(Math.floor(i / 3)));
    const classes = await classifier(new RawImage(pixels, size, size, 3));
    await classifier.dispose();
    return { labels: classes.map(({ label }) => label), data: classes.map(({ score }) => score) };
  },
};

/** Performs each job with one version of transformers.js, on the models in `folder`. */
export async function perform({ version, device, folder, jobs }) {
  const library = await libraries[version]();
  Object.assign(library.env, { localModelPath: folder, allowLocalModels: true, allowRemoteModels: false });
  library.env.useBrowserCache = false;
  const results = [];
  for (const { task, dtype, ...job } of jobs) {
    const result = tasks[task](library, { ...job, options: { dtype, device } });
    results.push(await result.catch((error) => ({ failure: String(error.stack ?? error) })));
  }
  return { runtimes: Object.keys(library.env.backends.onnx.versions), results };
}

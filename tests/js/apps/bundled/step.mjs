export async function step({ InferenceSession, Tensor, env }, { model, wasm }) {
  Object.assign(env.wasm, wasm);
  const session = await InferenceSession.create(Uint8Array.from(model), { executionProviders: ['webgpu'] });
  return [session.engine, (await session.run({ x: new Tensor('float32', [41]) })).y.data[0]];
}

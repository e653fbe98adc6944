// Compiles with ONNX Runtime's types as well as with Weft's. It is never run.
import * as ort from 'weft-onnx';

const providers: ort.InferenceSession.ExecutionProviderConfig[] = ['wasm', { name: 'webgpu', preferredLayout: 'NHWC' }];
const options: ort.InferenceSession.SessionOptions = { executionProviders: providers, graphOptimizationLevel: 'all' };

export async function classify(image: ImageData, type: ort.Tensor.Type): Promise<ort.TypedTensor<'float32'>> {
  ort.env.wasm.numThreads = 1;
  ort.env.wasm.wasmPaths = '/wasm/';
  ort.env.webgpu.profiling = { mode: 'default', ondata: ({ kernelName }) => console.log(kernelName) };
  ort.env.webgpu.device = await ort.env.webgpu.device;
  const session: ort.InferenceSession = await ort.InferenceSession.create('model.onnx', options);
  const pixels: ort.Tensor = await ort.Tensor.fromImage(image, { resizedWidth: 224 });
  const feeds: ort.InferenceSession.FeedsType = {
    pixels,
    rate: new ort.Tensor(type, [1]),
    raw: new ort.Tensor(image.data),
  };
  const results: ort.InferenceSession.ReturnType = await session.run(feeds, { terminate: false });
  const scores: ort.OnnxValue = results[session.outputNames[0]];
  const data: ort.Tensor.DataType = scores.data;
  console.log(scores.toDataURL());
  return new ort.Tensor('float32', data as Float32Array, scores.dims);
}

// Runs a model on the plugin alone, with nothing of Weft's but that library.
#include <onnxruntime_cxx_api.h>

#include <cstdio>

int main(int /*argc*/, char** argv) {
  Ort::Env env;
  env.RegisterExecutionProviderLibrary("weft", argv[1]);
  Ort::SessionOptions options;
  options.AddConfigEntry("session.disable_cpu_ep_fallback", "1");
  for (const Ort::ConstEpDevice device : env.GetEpDevices()) {
    if (std::string(device.EpName()) == "WeftExecutionProvider")
      options.AppendExecutionProvider_V2(env, {device}, Ort::KeyValuePairs());
  }
  Ort::Session session(env, argv[2], options);

  float values[] = {1, 2, 3};
  const int64_t shape[] = {1, 3};
  const Ort::Value x =
      Ort::Value::CreateTensor(Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault), values, 3, shape, 2);
  const char *input = "x", *output = "y";
  const std::vector<Ort::Value> results = session.Run({}, &input, &x, 1, &output, 1);
  const float* y = results[0].GetTensorData<float>();
  std::printf("%g %g %g\n", y[0], y[1], y[2]);
}

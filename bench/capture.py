"""Does what session.mjs does, with ONNX Runtime's graph capture, which only its Python package offers."""

import json
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime


def main(request: dict[str, Any]) -> None:
    feeds = {given["name"]: np.load(given["file"]) for given in request["inputs"]}
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    # As an option of the provider, this would be ignored.
    options.add_session_config_entry("ep.webgpuexecutionprovider.enableGraphCapture", "1")
    provider = "WebGpuExecutionProvider"
    session = onnxruntime.InferenceSession(request["model"], options, providers=[provider], enable_fallback=False)
    if provider not in session.get_providers():
        sys.exit("this onnxruntime has no WebGPU provider; install onnxruntime-webgpu")

    # A captured graph keeps its GPU buffers, and Python has no call to refill them: the inputs are uploaded only once.
    binding = session.io_binding()
    for name, array in feeds.items():
        binding.bind_cpu_input(name, array)
    binding.bind_output(request["output"], "webgpu")
    result = np.empty(0)

    def run() -> float:
        nonlocal result
        start = time.perf_counter()
        session.run_with_iobinding(binding)
        result = binding.copy_outputs_to_cpu()[0]
        return (time.perf_counter() - start) * 1000

    for _ in range(2):
        run()
    print("ready", flush=True)
    sys.stdin.read()
    run()
    times: list[float] = []
    while len(times) < 3 or sum(times) < request["seconds"] * 1000:
        times.append(run())
    file = Path(request["folder"], "last.bin")
    result.tofile(file)
    outputs = [{"type": result.dtype.name, "dims": result.shape, "file": str(file)}]
    print(json.dumps({"run_ms": statistics.median(times), "outputs": outputs}), flush=True)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))

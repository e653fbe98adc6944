"""Does what session.mjs does, for the runners that are called from Python."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

Request = dict[str, Any]
Feeds = dict[str, NDArray[Any]]
Run = Callable[[], Any]


def with_graph_capture(request: Request, feeds: Feeds) -> Run:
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

    def run() -> Any:
        session.run_with_iobinding(binding)
        return binding.copy_outputs_to_cpu()[0]

    return run


def plain_session(request: Request) -> Any:
    if request["runner"] == "ort-cpu":
        return onnxruntime.InferenceSession(request["model"], providers=["CPUExecutionProvider"])
    import weft

    if request["runner"] == "weft-python":
        return weft.InferenceSession(request["model"])
    # No figure of Weft's may come from ONNX Runtime's CPU.
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    providers = [weft.register_with_onnxruntime()]
    return onnxruntime.InferenceSession(request["model"], options, providers=providers, enable_fallback=False)


def load(request: Request) -> Run:
    feeds = {given["name"]: np.load(given["file"]) for given in request["inputs"]}
    if request["runner"] == "ort-capture":
        return with_graph_capture(request, feeds)
    session = plain_session(request)
    return lambda: session.run([request["output"]], feeds)[0]


def main(request: Request) -> None:
    run_once = load(request)
    result = np.empty(0)

    def run() -> float:
        nonlocal result
        start = time.perf_counter()
        result = run_once()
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

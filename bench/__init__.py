"""Times Weft beside ONNX Runtime's WebGPU provider, on results that were checked. See README.md."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

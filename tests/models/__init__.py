"""Whole models, run through the command line and compared with ONNX Runtime on the CPU."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

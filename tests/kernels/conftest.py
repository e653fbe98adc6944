import re

import numpy as np
import onnx
import pytest
from weft_cli import input_options

TYPES = {"float16": "float16", "float32": "float", "uint8": "uint8", "int8": "int8", "int64": "int64"}


@pytest.fixture
def run(weft, tmp_path, monkeypatch):
    monkeypatch.setenv("LP_NATIVE_VECTOR_WIDTH", "256")  # lavapipe has matrices only for subgroups of eight.

    def run(body, feeds, tile, *options, weights=None):
        """Gives the kinds of the kernels, and the result."""
        inputs = ", ".join(f"{TYPES[array.dtype.name]}{list(array.shape)} {name}" for name, array in feeds.items())
        opsets = '["": 24, "com.microsoft": 1]'
        model = tmp_path / "model.onnx"
        proto = onnx.parser.parse_model(f"<ir_version: 10, opset_import: {opsets}> g({inputs}) => (y) {{ {body} }}")
        proto.graph.initializer.extend(onnx.numpy_helper.from_array(x, name) for name, x in (weights or {}).items())
        onnx.save(proto, model)
        arguments = [model, *input_options(feeds, tmp_path), "--schedule", tile, *options]
        plan = weft.output_of("inspect", *arguments, "--stage", "plan")
        weft.output_of("run", *arguments, "--output-dir", tmp_path)
        return re.findall(r"^\d+: (\w+)", plan, re.MULTILINE), np.load(tmp_path / "y.npy")

    return run

"""Carries a published model to a host that it is too large to reach: python -m bench.hollow empty|fill IN OUT

`empty` keeps only the mean and the spread of each large float32 weight, and `fill` draws random weights from them.
"""

import json
import sys

import numpy as np
import onnx

MOST_KEPT_BYTES = 16 << 10


def empty(weight: onnx.TensorProto) -> None:
    if weight.data_type == onnx.TensorProto.FLOAT and len(weight.raw_data) > MOST_KEPT_BYTES:
        values = np.frombuffer(weight.raw_data, "f")
        weight.doc_string = json.dumps([float(values.mean()), float(values.std())])
        weight.ClearField("raw_data")


def fill(weight: onnx.TensorProto, random: np.random.Generator) -> None:
    if weight.doc_string and not weight.raw_data:
        mean, spread = json.loads(weight.doc_string)
        # At their full spread, untrained weights make deep stacks overflow.
        weight.raw_data = (random.standard_normal(tuple(weight.dims), "f") * (spread / 2) + mean).tobytes()


def main(action: str, source: str, target: str) -> None:
    model = onnx.load(source)
    random = np.random.default_rng(0)
    for weight in model.graph.initializer:
        if action == "empty":
            empty(weight)
        else:
            fill(weight, random)
    onnx.save(model, target)


if __name__ == "__main__":
    if len(sys.argv) != 4 or sys.argv[1] not in ("empty", "fill"):
        sys.exit(__doc__)
    main(*sys.argv[1:])

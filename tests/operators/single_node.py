"""Models of one node, with what ONNX Runtime gives for them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from models.case import F32_TOLERANCE, write_data_sets
from onnx import helper, numpy_helper

F16_TOLERANCE = {"rtol": 1e-2, "atol": 1e-2}
RANDOM = np.random.default_rng(0)


def reals(*shape, low=-1.0, high=1.0, dtype=np.float32):
    return np.asarray(RANDOM.uniform(low, high, shape), dtype)


def scales(*shape):
    return reals(*shape, low=0.01, high=0.1)


def integers(*shape, low=0, high=256, dtype=np.uint8):
    return np.asarray(RANDOM.integers(low, high, shape), dtype)


def int32(values):
    return np.array(values, np.int32)


@dataclass(frozen=True)
class Fixed:
    """An input that is an initializer."""

    array: np.ndarray


def node(op_type, *inputs, outputs="y", opset=21, **attributes):
    """Returns a function that writes the case. `None` leaves an input out, and "_" in `outputs` an output.

    An attribute that is named like one of these parameters takes an underscore at its end.
    """
    attributes = {name.removesuffix("_"): value for name, value in attributes.items()}
    domain, _, op_type = op_type.rpartition(".")
    names = ["" if value is None else f"x{index}" for index, value in enumerate(inputs)]
    results = ["" if name == "_" else name for name in outputs.split()]
    given = dict(zip(names, inputs, strict=True))
    feeds = {name: np.asarray(value) for name, value in given.items() if name and not isinstance(value, Fixed)}

    def write(case: Path):
        graph = helper.make_graph(
            [helper.make_node(op_type, names, results, domain=domain, **attributes)],
            op_type,
            [
                helper.make_tensor_value_info(k, helper.np_dtype_to_tensor_dtype(v.dtype), v.shape)
                for k, v in feeds.items()
            ],
            [helper.make_empty_tensor_value_info(name) for name in results if name],
            [numpy_helper.from_array(value.array, name) for name, value in given.items() if isinstance(value, Fixed)],
        )
        imports = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
        case.mkdir()
        onnx.save(helper.make_model(graph, opset_imports=imports, ir_version=10), case / "model.onnx")
        is_half = any(value.dtype == np.float16 for value in feeds.values())
        write_data_sets(case, case / "model.onnx", [feeds], F16_TOLERANCE if is_half else F32_TOLERANCE)

    return write

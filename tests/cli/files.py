"""Small models and cases for the tests of the command line."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

WEIGHT = np.arange(4 * 512, dtype=np.float32).reshape(4, 512) / 100


def value(name, shape, dtype=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, dtype, shape)


def save_model(path, nodes, inputs, outputs, initializers=(), **options):
    graph = helper.make_graph(nodes, "test", inputs, outputs, initializers)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.example", 1)]
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(helper.make_model(graph, opset_imports=opsets), path, **options)
    return path


def text_model(path, text, opset=21):
    """From ONNX's textual syntax."""
    domains = f'"": {opset}' + (', "com.microsoft": 1' if "com.microsoft" in text else "")
    onnx.save(onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{domains}]> {text}"), path)
    return path


def linear_model(path, **options):
    """y = x @ WEIGHT, for x of shape [batch, 4]."""
    node = helper.make_node("MatMul", ["x", "w"], ["y"], name="the_product")
    weight = numpy_helper.from_array(WEIGHT, "w")
    return save_model(path, [node], [value("x", ["batch", 4])], [value("y", ["batch", 512])], [weight], **options)


def transpose_model(path, dtype=TensorProto.FLOAT, outputs=("y",)):
    """Each output is x, of rank 3, with its axes reversed."""
    nodes = [helper.make_node("Transpose", ["x"], [name]) for name in outputs]
    return save_model(
        path, nodes, [value("x", ["a", "b", "c"], dtype)], [value(name, ["c", "b", "a"], dtype) for name in outputs]
    )


def save_array(path, array):
    np.save(path, array)
    return path


def save_data_set(case, number, inputs, outputs, tolerance=None):
    """An array stands for a tensor, and a list for a sequence."""
    folder = case / f"test_data_set_{number}"
    folder.mkdir(parents=True)
    for prefix, values in (("input", inputs), ("output", outputs)):
        for index, data in enumerate(values):
            proto = numpy_helper.from_list(data) if isinstance(data, list) else numpy_helper.from_array(data)
            (folder / f"{prefix}_{index}.pb").write_bytes(proto.SerializeToString())
    if tolerance:
        (case / "data.json").write_text(json.dumps(tolerance))

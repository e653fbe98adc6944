"""Writes ONNX's node tests, which its package holds only as the programs that compute them."""

import json
import warnings

import numpy as np
import onnx
from models.case import cached
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests


def serialized(value, info):
    if isinstance(value, onnx.TensorProto):
        return value.SerializeToString()
    if info.type.HasField("sequence_type"):
        return numpy_helper.from_list(value, info.name).SerializeToString()
    if info.type.HasField("optional_type"):
        return numpy_helper.from_optional(value, info.name).SerializeToString()
    return numpy_helper.from_array(np.asarray(value), info.name).SerializeToString()


def write(root):
    with warnings.catch_warnings(action="ignore"):  # Some cases overflow on purpose.
        cases = load_model_tests(kind="node")
    for case in cases:
        folder, graph = root / case.name, case.model.graph
        folder.mkdir()
        onnx.save(case.model, folder / "model.onnx")
        # ONNX's own runner allows bfloat16 two units in the last place.
        is_bfloat16 = all(output.type.tensor_type.elem_type == onnx.TensorProto.BFLOAT16 for output in graph.output)
        tolerance = {"rtol": max(case.rtol, 2**-6) if is_bfloat16 else case.rtol, "atol": case.atol}
        (folder / "data.json").write_text(json.dumps(tolerance))
        for number, (inputs, outputs) in enumerate(case.data_sets):
            data_set = folder / f"test_data_set_{number}"
            data_set.mkdir()
            for role, values, infos in (("input", inputs, graph.input), ("output", outputs, graph.output)):
                for index, (value, info) in enumerate(zip(values, infos, strict=False)):
                    (data_set / f"{role}_{index}.pb").write_bytes(serialized(value, info))


def node_cases():
    return cached("onnx_node_tests", write)

"""Models of one node, with what ONNX Runtime gives for them."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from models.case import F32_TOLERANCE, write_data_sets
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

F16_TOLERANCE = {"rtol": 1e-2, "atol": 1e-2}
F64_TOLERANCE = {"rtol": 1e-12, "atol": 1e-12}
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


def by_ort(case, feeds):
    is_half = any(value.dtype == np.float16 for value in feeds.values())
    write_data_sets(case, case / "model.onnx", [feeds], F16_TOLERANCE if is_half else F32_TOLERANCE)


def write_data_set(case, feeds, outputs, tolerance):
    (case / "test_data_set_0").mkdir()
    for role, arrays in (("input", feeds.values()), ("output", outputs)):
        for index, array in enumerate(arrays):
            onnx.save_tensor(numpy_helper.from_array(array), case / f"test_data_set_0/{role}_{index}.pb")
    (case / "data.json").write_text(json.dumps(tolerance))


def by_onnx(case, feeds):
    """For the opsets and types that ORT lacks."""
    outputs = ReferenceEvaluator(str(case / "model.onnx")).run(None, feeds)
    write_data_set(case, feeds, outputs, F64_TOLERANCE if outputs[0].dtype == np.float64 else F32_TOLERANCE)


def assert_cases_pass(weft, cases, folder):
    for name, write in cases.items():
        write(folder / name)
    rows = json.loads(weft.call("check", folder, "--json").stdout)["cases"]
    assert {row["name"]: row["error"] for row in rows if not row["passed"]} == {}
    assert len(rows) == len(cases)


def node(op_type, *inputs, outputs="y", opset=21, expect=by_ort, **attributes):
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
        expect(case, feeds)

    return write

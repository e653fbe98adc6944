"""Networks quantised by ORT's own tool keep its numbers, in as few dispatches as their float originals."""

import json
from collections import Counter

import numpy as np
import onnx
import pytest
from models.case import F32_TOLERANCE, read_data_sets, write_data_sets
from onnx import numpy_helper
from onnxruntime.quantization import QuantType, quantize_dynamic

LIMITS = ([], ["--limits", "default"])
TEXT_HEADER = '<ir_version: 8, opset_import: ["" : 17]>'
# Each quantised tensor is computed exactly, so that no rounding to 8 bits can go another way than ORT's.
PROJECTIONS = """
g (float[batch, length, 1100] x) => (float[batch, length, 38] y) {
  top = ReduceMax <axes = [2]> (x)
  h = Sub(x, top)
  q0 = MatMul(h, wq)
  k = MatMul(h, wk)
  v0 = MatMul(h, wv)
  q = Add(q0, bq)
  v = Add(v0, bv)
  qk = Mul(q, k)
  y = Add(qk, v)
}"""
PROJECTION_WEIGHTS = {"wq": (1100, 38), "wk": (1100, 38), "wv": (1100, 38), "bq": (38,), "bv": (38,)}
CONVOLUTION = """
g (float[batch, 12, height, 9] x) => (float[batch, 40, height, 9] y) {
  h = Conv <pads = [1, 1, 1, 1]> (x, w, b)
  y = Relu(h)
}"""


def write_case(case, text, weights, shapes, **quantization):
    random = np.random.default_rng(0)
    model = onnx.parser.parse_model(TEXT_HEADER + text)
    for name, shape in weights.items():
        values = random.uniform(-0.05, 0.05, shape) + random.uniform(-0.002, 0.002)
        model.graph.initializer.append(numpy_helper.from_array(values.astype(np.float32), name))
    quantize_dynamic(model, case / "model.onnx", **quantization)
    runs = [{"x": random.uniform(-1, 2, shape).astype(np.float32)} for shape in shapes]
    write_data_sets(case, case / "model.onnx", runs, F32_TOLERANCE)


def check_and_count(weft, case):
    for limits in LIMITS:
        assert json.loads(weft.output_of("check", case, "--json", *limits))["cases"][0]["passed"]
    feeds, _ = next(read_data_sets(case))
    best, plainest = (weft.profile(case / "model.onnx", feeds, *limits)["kernels"] for limits in LIMITS)
    assert len(plainest) == len(best)
    return Counter(kernel["kind"] for kernel in best)


@pytest.mark.parametrize(("weight_type", "per_channel"), [(QuantType.QInt8, True), (QuantType.QUInt8, False)])
def test_sibling_projections_are_one_kernel_that_also_quantizes(weft, tmp_path, weight_type, per_channel):
    shapes = [(1, 7, 1100), (3, 5, 1100), (1, 1, 1100), (2, 130, 1100)]
    write_case(tmp_path, PROJECTIONS, PROJECTION_WEIGHTS, shapes, weight_type=weight_type, per_channel=per_channel)
    assert check_and_count(weft, tmp_path) == {"rows": 1, "matmul_quantizing": 1, "map": 1}


def test_convolution_takes_a_pass_to_measure_and_one_to_quantize(weft, tmp_path):
    shapes = [(1, 12, 7, 9), (2, 12, 50, 9)]
    write_case(tmp_path, CONVOLUTION, {"w": (40, 12, 3, 3), "b": (40,)}, shapes, weight_type=QuantType.QUInt8)
    # The tile table chooses the product's tier, by the host's features.
    tiers = [{"extremes": 1, "map": 1, product: 1} for product in ("matmul_sliced", "matmul_matrix")]
    assert check_and_count(weft, tmp_path) in tiers
    listing = weft.output_of("inspect", tmp_path / "model.onnx", "--stage", "ir")
    assert "uint8[3, 3, 12, 40] = weight" in listing, "the filters are stored in the order that they are read"

"""The oracle's products of bytes are exact, also where the processor's own saturate."""

import numpy as np
import onnx
import pytest
from models.case import ort_session
from onnx import numpy_helper

SUM = 255 * 127 * 64
PRODUCTS = {
    "MatMulInteger": ("uint8[1, 64]", "int32", "y = MatMulInteger(x, w)", SUM),
    "DynamicQuantizeMatMul": ("float[1, 64]", "float", "y = com.microsoft.DynamicQuantizeMatMul(x, w, one)", SUM),
    "QGemm": ("uint8[1, 64]", "float", "y = com.microsoft.QGemm(x, one, zero, w, one, w_zero)", SUM),
    "QLinearMatMul": ("uint8[1, 64]", "uint8", "y = QLinearMatMul(x, one, zero, w, one, w_zero, step, zero)", 200),
}


@pytest.mark.parametrize(("given", "result", "body", "expected"), PRODUCTS.values(), ids=PRODUCTS)
def test_large_unsigned_times_signed_bytes(given, result, body, expected):
    header = '<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>'
    model = onnx.parser.parse_model(f"{header} g({given} x) => ({result}[1, 16] y) {{ {body} }}")
    constants = {"w": np.full((64, 16), 127, np.int8), "w_zero": np.int8(0), "zero": np.uint8(0)}
    constants |= {"one": np.float32(1), "step": np.float32(SUM / 200)}
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(v), name) for name, v in constants.items())
    x = np.full((1, 64), 255, np.float32 if given.startswith("float") else np.uint8)
    (y,) = ort_session(model.SerializeToString()).run(None, {"x": x})
    assert y.tolist() == [[expected] * 16]

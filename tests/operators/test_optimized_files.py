"""Files that ORT saved at its default level of optimisation."""

import numpy as np
import onnx
import onnxruntime
import pytest
from models.case import F32_TOLERANCE, write_data_sets
from onnx import numpy_helper
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

# No block divides 20 channels, so the file shows which size they were padded to.
NETWORK = """<ir_version: 8, opset_import: ["" : 17]>
g (float[1, 3, 12, 12] x) => (float[1, 6] y) <float[4] twice = {1, 1, 2, 2}> {
  a = Conv <pads = [1, 1, 1, 1]> (x, first, bias)
  b = Relu(a)
  c = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (b)
  d = Conv <pads = [1, 1, 1, 1], group = 20> (c, depthwise)
  e = Conv (d, pointwise, bias)
  f = Add(e, c)
  means = GlobalAveragePool(f)
  g = Add(f, means)
  h = Resize <mode = "linear"> (g, "", twice)
  i = Conv <strides = [2, 2]> (h, last)
  j = GlobalAveragePool(i)
  k = Flatten(j)
  l = Gemm(k, classes)
  y = Elu(l)
}"""
WEIGHTS = {
    "first": (20, 3, 3, 3),
    "bias": (20,),
    "depthwise": (20, 1, 3, 3),
    "pointwise": (20, 20, 1, 1),
    "last": (32, 20, 3, 3),
    "classes": (32, 6),
}
RANDOM = np.random.default_rng(0)
FEEDS = {"x": RANDOM.uniform(-1, 1, (1, 3, 12, 12)).astype(np.float32)}


class Calibration(CalibrationDataReader):
    def __init__(self):
        self.batches = iter([FEEDS])

    def get_next(self):
        return next(self.batches, None)


@pytest.mark.parametrize("is_quantized", [False, True], ids=["float", "quantized"])
def test_convolutional_network(weft, tmp_path, is_quantized):
    model, source = onnx.parser.parse_model(NETWORK), tmp_path / "source.onnx"
    for name, shape in WEIGHTS.items():
        model.graph.initializer.append(numpy_helper.from_array(RANDOM.uniform(-0.3, 0.3, shape).astype("f"), name))
    onnx.save(model, source)
    if is_quantized:
        quantize_static(source, source, Calibration(), activation_type=QuantType.QUInt8, weight_type=QuantType.QUInt8)
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "model.onnx")
    options.log_severity_level = 3
    onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])  # It only writes the file.
    assert any(node.domain for node in onnx.load(tmp_path / "model.onnx").graph.node)
    # A sum that rounds the other way moves a quantised result by a level.
    write_data_sets(tmp_path, tmp_path / "model.onnx", [FEEDS], {"atol": 0.05} if is_quantized else F32_TOLERANCE)
    assert weft.check(tmp_path)["passed"]

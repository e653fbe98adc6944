"""What ORT cannot run and ONNX's own tests leave out, against ONNX's reference evaluator."""

from functools import partial

import numpy as np
import pytest
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS

from .single_node import assert_cases_pass, by_onnx, integers, node, reals

newest = partial(node, opset=29, expect=by_onnx)
WITH_CODEBOOKS = ("gguf:iq1", "gguf:iq2", "gguf:iq3")


def doubles(*shape, **bounds):
    return reals(*shape, dtype=np.float64, **bounds)


def blocks(name):
    """Random bytes, but for those that could make a scale infinite."""
    elements, size = GGUF_BLOCK_SIZES[GGUF_FORMATS[name]]
    data = integers(3, size)
    data[(data & 0x7C) == 0x7C] = 0x3A
    if name == "gguf:mxfp4":
        data[:, 0] = [120, 128, 135]
    return newest("DequantizePacked", data.ravel(), format=name, shape=[3, elements])


IMAGE = doubles(1, 2, 4, 5)
FAMILIES = {
    "gguf": {name[5:]: blocks(name) for name in GGUF_FORMATS if not name.startswith(WITH_CODEBOOKS)},
    "opset 29": {
        "Pack of wide groups": newest("Pack", integers(50, 2, high=5), axis=0, radix=5, group_size=23, output_type=12),
        "Unpack of wide groups": newest("Unpack", integers(2, 9), np.int64(22), radix=8, group_size=12),
        "LogCumSumExp of a wide range": newest("LogCumSumExp", np.sort(reals(2, 70, low=-900, high=900)), axis=1),
        "LinearAttention with its states": newest(
            "LinearAttention",
            *reals(2, 1, 70, 4) / 2,
            reals(1, 70, 6),
            reals(1, 2, 4, 3),
            reals(1, 70, 8, low=-0.3, high=0),
            reals(1, 70, 2, low=0),
            outputs="y state states",
            q_num_heads=1,
            kv_num_heads=1,
            v_num_heads=2,
        ),
    },
    "float64": {
        "AveragePool": newest("AveragePool", IMAGE, kernel_shape=[3, 3], pads=[1, 1, 1, 1]),
        "MaxPool": newest("MaxPool", IMAGE * 1e200 - 2e200, kernel_shape=[3, 3], pads=[1, 1, 1, 1]),
        "LpPool": newest("LpPool", IMAGE, kernel_shape=[2, 2]),
        "Resize": newest("Resize", IMAGE, None, None, np.int64([1, 2, 7, 9]), mode="linear"),
        # ONNX's evaluator keeps coordinates in float32, where these are exact.
        "GridSample": newest("GridSample", IMAGE, np.round(doubles(1, 3, 3, 2) * 64) / 64),
        "ConvTranspose": newest("ConvTranspose", IMAGE, doubles(2, 1, 3, 3), strides=[2, 2]),
        "LSTM": newest("LSTM", doubles(2, 2, 3), doubles(1, 8, 3), doubles(1, 8, 2), doubles(1, 16), hidden_size=2),
        "GRU": newest("GRU", doubles(2, 2, 3), doubles(1, 6, 3), doubles(1, 6, 2), doubles(1, 12), hidden_size=2),
        "DFT": newest("DFT", doubles(2, 7, 1)),
        "Range": newest("Range", np.float64(1e9), np.float64(1e9 + 1), np.float64(0.1)),
    },
}


@pytest.mark.parametrize("cases", FAMILIES.values(), ids=FAMILIES)
def test_results_match_onnx(weft, cases, tmp_path):
    assert_cases_pass(weft, cases, tmp_path)

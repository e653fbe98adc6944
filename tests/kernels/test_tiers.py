"""Each tier of the heavy kernels under Dawn, the one host with subgroup matrices. NumPy is the oracle."""

import numpy as np
import onnx
import pytest
from weft_cli import Weft

NODE = Weft("node")
MATMUL = "p = MatMul(a, b)  s = Add(p, bias)  y = Relu(s)"
ATTENTION = "s = MatMul(q, k)  m = Add(s, mask)  p = Softmax(m)  y = MatMul(p, v)"


def run(tmp_path, body, feeds):
    """Gives the kinds of the kernels, and the result."""
    dtype = "float16" if next(iter(feeds.values())).dtype == np.float16 else "float"
    inputs = ", ".join(f"{dtype}{list(array.shape)} {name}" for name, array in feeds.items())
    model = tmp_path / "model.onnx"
    onnx.save(
        onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> g({inputs}) => (y) {{ {body} }}'), model
    )
    return [kernel["kind"] for kernel in NODE.profile(model, feeds)["kernels"]], NODE.run(model, feeds)["y"]


def normals(dtype, **shapes):
    random = np.random.default_rng(0)
    return {name: random.standard_normal(shape).astype(dtype) for name, shape in shapes.items()}


def assert_close(actual, expected):
    precision = 2e-3 if actual.dtype == np.float16 else 1e-5
    np.testing.assert_allclose(actual, expected, rtol=0, atol=precision * np.abs(expected).max())


@pytest.mark.parametrize(
    ("kinds", "dtype", "rows", "depth", "columns"),
    [
        (["matmul_matrix"], np.float16, 125, 45, 93),
        (["matmul_matrix"], np.float16, 1021, 40, 1020),
        (["matmul_matrix", "combine"], np.float16, 61, 2048, 62),
        (["matmul_tiled"], np.float32, 1021, 19, 1020),
        (["matmul_sliced"], np.float32, 125, 45, 93),
    ],
)
def test_matmul(tmp_path, kinds, dtype, rows, depth, columns):
    feeds = normals(dtype, a=(rows, depth), b=(depth, columns), bias=(columns,))
    a, b, bias = (array.astype(np.float64) for array in feeds.values())
    used, y = run(tmp_path, MATMUL, feeds)
    assert used == kinds
    assert_close(y, np.maximum(a @ b + bias, 0))


@pytest.mark.parametrize(
    ("kinds", "rows", "depth"),
    [(["matmul_dots"], 2, 96), (["matmul_matrix"], 125, 45), (["matmul_matrix", "combine"], 61, 2048)],
)
def test_matmul_with_columns_stored_whole(tmp_path, kinds, rows, depth):
    feeds = normals(np.float16, a=(rows, depth), b=(93, depth))
    used, y = run(tmp_path, "y = Gemm<transB = 1>(a, b)", feeds)
    assert used == kinds
    assert_close(y, feeds["a"].astype(np.float64) @ feeds["b"].T)


def test_half_precision_sums_are_made_in_f32(tmp_path):
    feeds = {"a": np.ones((128, 4100), np.float16), "b": np.ones((4100, 128), np.float16)}
    used, y = run(tmp_path, "y = MatMul(a, b)", feeds)
    assert used == ["matmul_matrix"]
    assert (y == 4100).all()


@pytest.mark.parametrize(
    ("kind", "dtype", "key_size", "value_size"),
    [
        ("attention_matrix", np.float16, 32, 32),
        ("attention_matrix", np.float16, 42, 37),
        ("attention", np.float32, 42, 37),
    ],
)
def test_attention(tmp_path, kind, dtype, key_size, value_size):
    feeds = normals(dtype, q=(2, 45, key_size), k=(2, key_size, 107), v=(2, 107, value_size), mask=(45, 107))
    # Some rows see nothing in the first keys, and some meet far higher scores late.
    feeds["mask"][::3, :40] = -np.inf
    feeds["mask"][::5, 70:] += 30
    q, k, v, mask = (array.astype(np.float64) for array in feeds.values())
    weights = np.exp(q @ k + mask)
    used, y = run(tmp_path, ATTENTION, feeds)
    assert used == [kind]
    assert_close(y, weights / weights.sum(-1, keepdims=True) @ v)

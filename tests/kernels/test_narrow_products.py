"""The tiers that multiply in f16 and in int8 without tensor cores. NumPy is the oracle."""

import numpy as np
import pytest

from .test_tiers import normals

HALVES, BYTES = "matmul_halves ROWS_EACH=2 SPLITS=1", "matmul_bytes SPLITS=1"
PRODUCTS = {"by row": "y = MatMul(a, b)", "by column": "y = Gemm<transB = 1>(a, b)"}


def product_in_halves(run, layout, a, b):
    feeds = {"a": a.astype(np.float16), "b": np.ascontiguousarray(b.T if layout == "by column" else b, np.float16)}
    used, y = run(PRODUCTS[layout], feeds, HALVES)
    assert used == ["matmul_halves"]
    return y, feeds["a"].astype(np.float64) @ b.astype(np.float16)


def relative_errors(actual, expected):
    return np.linalg.norm(actual - expected, axis=-1) / np.linalg.norm(expected, axis=-1)


@pytest.mark.parametrize("layout", PRODUCTS)
def test_f16_sums_move_into_f32(run, layout):
    a, b = normals(np.float64, a=(37, 1101), b=(1101, 77)).values()
    y, expected = product_in_halves(run, layout, a, b)
    # A sum that stayed in f16 would be off by 5e-3, and one that never was by 2e-4.
    assert 3e-4 < relative_errors(y, expected).mean() < 8e-4


@pytest.mark.parametrize("weft", ["native"], indirect=True)
@pytest.mark.parametrize("layout", PRODUCTS)
@pytest.mark.parametrize("trouble", ["overflow", "one faint row", "all vanishes"])
def test_sums_beyond_the_range_of_f16_are_made_in_f32(run, layout, trouble):
    a, b = normals(np.float64, a=(20, 1101), b=(1101, 24)).values()
    if trouble == "overflow":
        a[7, [0, 2, 40, 42]], b[[0, 2, 40, 42]] = [512, 512, -512, -512], 128
        a[7] = a[7].round()
        b = b.round()
    elif trouble == "one faint row":
        a[7], b = np.abs(a[7]) * 3e-4, np.abs(b) * 1e-3
    else:
        a, b = np.full_like(a, 1.5e-4), np.full_like(b, 1.5e-4)
    y, expected = product_in_halves(run, layout, a, b)
    np.testing.assert_allclose(y[7], expected[7], rtol=5e-4, atol=2**-25)


@pytest.mark.parametrize("weft", ["native"], indirect=True)
def test_f32_and_bytes_are_never_summed_in_f16(run):
    used, _ = run(PRODUCTS["by row"], normals(np.float32, a=(20, 64), b=(64, 24)), HALVES, "--f16-products")
    assert "matmul_halves" not in used
    feeds = {"a": np.ones((20, 64), np.uint8), "b": np.ones((64, 24), np.uint8)}
    used, _ = run("p = MatMulInteger(a, b)  y = Cast<to = 1>(p)", feeds, HALVES)
    assert "matmul_halves" not in used


def four_bit_product(run, a, tile=BYTES, level=4, block=32, has_zeros=False):
    """Gives the kernels, the result, and the weights."""
    random, depth, columns = np.random.default_rng(1), a.shape[-1], 45
    codes, zeros = random.integers(0, 16, (columns, depth)), random.integers(0, 16, (columns, depth // block))
    scales = random.uniform(-0.1, 0.1, zeros.shape).astype(a.dtype)

    def packed(x):
        return (x[:, ::2] | x[:, 1::2] << 4).astype(np.uint8)

    feeds = {"a": a, "b": packed(codes).reshape(columns, -1, block // 2), "s": scales}
    feeds |= {"z": packed(zeros)} if has_zeros else {}
    sizes = f"K = {depth}, N = {columns}, bits = 4, block_size = {block}, accuracy_level = {level}"
    used, y = run(f"y = com.microsoft.MatMulNBits<{sizes}>({', '.join(feeds)})", feeds, tile)
    centered = codes - (zeros.repeat(block, 1) if has_zeros else 8)
    return used, y, (centered * scales.astype(np.float64).repeat(block, 1)).T


@pytest.mark.parametrize(
    ("dtype", "splits", "block", "has_zeros"), [(np.float32, 2, 32, True), (np.float16, 1, 128, False)]
)
def test_rows_are_rounded_to_int8_in_blocks_of_32(run, dtype, splits, block, has_zeros):
    a = normals(dtype, a=(2, 35, 512))["a"]
    a[0, 3, :32], a[1, 5, 70] = 0, 300
    used, y, weights = four_bit_product(run, a, f"matmul_bytes SPLITS={splits}", 4, block, has_zeros)
    assert used[:2] == ["to_bytes", "matmul_bytes"]
    blocks = a.astype(np.float64).reshape(2, 35, -1, 32)
    steps = np.maximum(np.abs(blocks).max(-1, keepdims=True), 1e-30) / 127
    # A value halfway between two levels may go to either.
    assert np.median(relative_errors(y, (np.round(blocks / steps) * steps).reshape(a.shape) @ weights)) < 3e-4
    assert relative_errors(y, a @ weights).max() < 2e-2


def test_nan_and_infinity_pass_through_int8(run):
    a = normals(np.float32, a=(20, 64))["a"]
    a[2, 5], a[4, 50] = np.nan, np.inf
    used, y, _ = four_bit_product(run, a)
    assert "matmul_bytes" in used
    assert (np.isfinite(y) == np.isfinite(a).all(-1, keepdims=True)).all()


@pytest.mark.parametrize("weft", ["native"], indirect=True)
@pytest.mark.parametrize(("level", "block"), [(0, 32), (2, 32), (4, 16)])
def test_rows_stay_floats_unless_the_model_allows_int8_and_its_blocks_fit(run, level, block):
    a = normals(np.float32, a=(20, 64))["a"]
    used, y, weights = four_bit_product(run, a, BYTES, level, block)
    assert "matmul_bytes" not in used
    assert relative_errors(y, a @ weights).max() < 1e-6


@pytest.mark.parametrize(("weights", "ending"), [(np.int8, "y = Identity(p)"), (np.uint8, "y = Cast<to = 1>(p)")])
def test_products_of_bytes_are_exact(run, weights, ending):
    random = np.random.default_rng(0)
    shapes = {"a": (70, 128), "b": (128, 37), "a_zero": (70,), "b_zero": (37,)}
    feeds = {name: random.integers(0, 256, shape, np.uint8) for name, shape in shapes.items()}
    feeds["a"][3], feeds["a"][4, ::2], feeds["a"][4, 1::2], feeds["b"][:, 5] = 0, 0, 255, 128
    feeds |= {name: feeds[name].view(weights) for name in ("b", "b_zero")}
    used, y = run(f"p = MatMulInteger(a, b, a_zero, b_zero)  {ending}", feeds, BYTES)
    a, b, a_zero, b_zero = (array.astype(np.int64) for array in feeds.values())
    assert used == ["to_bytes", "to_bytes", "matmul_bytes"]
    assert (y == (a - a_zero[:, None]) @ (b - b_zero)).all()

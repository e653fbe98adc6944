"""Each tier of the heavy kernels, under Tint and naga, which spell matrices differently. NumPy is the oracle."""

from pathlib import Path

import numpy as np
import pytest

MATMUL = "p = MatMul(a, b)  s = Add(p, bias)  y = Relu(s)"
ATTENTION = "s = MatMul(q, k)  m = Add(s, mask)  p = Softmax(m)  y = MatMul(p, v)"
SMALL_MATRIX_TILE = "matmul_matrix DOWN=1 SPLITS=1"
ATTENTION_TILE = "attention_matrix"


@pytest.fixture
def emulate(monkeypatch):
    def emulate(configuration):
        monkeypatch.setenv("NODE_OPTIONS", f"--import {Path(__file__).with_name('emulate_matrices.mjs').as_uri()}")
        monkeypatch.setenv("WEFT_EMULATE", configuration)

    return emulate


def normals(dtype, **shapes):
    random = np.random.default_rng(0)
    return {name: random.standard_normal(shape).astype(dtype) for name, shape in shapes.items()}


def assert_close(actual, expected):
    precision = 2e-3 if actual.dtype == np.float16 else 1e-5
    np.testing.assert_allclose(actual, expected, rtol=0, atol=precision * np.abs(expected).max())


def nibbles(packed):
    return np.stack([packed & 15, packed >> 4], -1).astype(np.float64)


def check_matmul(run, tile, rows, depth, columns, dtype):
    kind = tile.split()[0]
    feeds = normals(dtype, a=(rows, depth), b=(depth, columns), bias=columns)
    a, b, bias = (array.astype(np.float64) for array in feeds.values())
    used, y = run(MATMUL, feeds, tile)
    assert used == [kind]
    assert_close(y, np.maximum(a @ b + bias, 0))


def check_attention(run, kind, tile, key_size, value_size):
    shapes = {"q": (2, 45, key_size), "k": (2, key_size, 107), "v": (2, 107, value_size), "mask": (45, 107)}
    feeds = normals(np.float16 if "matrix" in kind else np.float32, **shapes)
    # Some rows see nothing in the first keys, and some meet far higher scores late.
    feeds["mask"][::3, :40] = -np.inf
    feeds["mask"][::5, 70:] += 30
    q, k, v, mask = (array.astype(np.float64) for array in feeds.values())
    weights = np.exp(q @ k + mask)
    used, y = run(ATTENTION, feeds, tile)
    assert used == [kind]
    assert_close(y, weights / weights.sum(-1, keepdims=True) @ v)


@pytest.mark.parametrize("tile", ["matmul_tiled TILE_ROWS=64", "matmul_sliced"])
def test_plain_matmul(run, tile):
    check_matmul(run, tile, 131, 77, 133, np.float32)


@pytest.mark.parametrize("weft", ["node"], indirect=True)
@pytest.mark.parametrize("configuration", ["16,16,16,32,16", "8,16,16,16,16"])
def test_other_matrices_and_subgroup_sizes(run, emulate, configuration):
    emulate(configuration)
    check_matmul(run, SMALL_MATRIX_TILE, 40, 56, 72, np.float16)
    check_attention(run, "attention_matrix", ATTENTION_TILE, 24, 20)


@pytest.mark.parametrize("weft", ["node"], indirect=True)
def test_the_f32_matrices_of_apples_gpus(run, emulate):
    emulate("8,8,8,32,32")
    check_matmul(run, "matmul_matrix", 70, 45, 21, np.float32)


@pytest.mark.parametrize("tile", [SMALL_MATRIX_TILE, "matmul_matrix DOWN=3"])
def test_matmul_on_the_devices_own_matrices(run, tile):
    check_matmul(run, tile, 35, 45, 93, np.float16)


@pytest.mark.parametrize(("kind", "value_size"), [("attention_matrix", 8), ("attention_matrix", 45), ("attention", 37)])
def test_attention(run, kind, value_size):
    check_attention(run, kind, ATTENTION_TILE, 18, value_size)


@pytest.mark.parametrize(
    ("kinds", "rows", "depth"), [(["matmul_dots"], 2, 96), (["matmul_matrix", "combine"], 19, 1024)]
)
def test_matmul_with_columns_stored_whole(run, kinds, rows, depth):
    feeds = normals(np.float16, a=(rows, depth), b=(93, depth))
    used, y = run("y = Gemm<transB = 1>(a, b)", feeds, "matmul_matrix DOWN=1 SPLITS=2")
    assert used == kinds
    assert_close(y, feeds["a"].astype(np.float64) @ feeds["b"].T)


@pytest.mark.parametrize("tile", [SMALL_MATRIX_TILE, "matmul_matrix DOWN=4 STEP=64", "matmul_halves"])
def test_nibbles_are_scaled_in_half_precision_exactly(run, tile):
    feeds = normals(np.float16, scales=(40, 3)) | {"x": np.eye(96, dtype=np.float16)}
    random = np.random.default_rng(0)
    codes, zeros = random.integers(0, 256, (40, 3, 16), np.uint8), random.integers(0, 256, (40, 2), np.uint8)
    body = "y = com.microsoft.MatMulNBits<K = 96, N = 40, bits = 4, block_size = 32>(x, codes, scales, zeros)"
    used, y = run(body, feeds, tile, weights={"codes": codes, "zeros": zeros})
    centred = nibbles(codes).reshape(40, 3, 32) - nibbles(zeros).reshape(40, 4, 1)[:, :3]
    assert used == tile.split()[:1]
    np.testing.assert_array_equal(y.T, (centred * feeds["scales"][..., None]).astype(np.float16).reshape(40, 96))


def test_a_router_beside_a_packed_product(run):
    feeds = normals(np.float32, x=(1, 64), gain=(64,), router=(64, 37), scales=(320,))
    x, gain, router, scales = (array.astype(np.float64) for array in feeds.values())
    codes = np.random.default_rng(0).integers(0, 256, (160, 2, 16), np.uint8)
    body = """n = SimplifiedLayerNormalization(x, gain)  logits = MatMul(n, router)  k = Constant<value_ints = [3]>()
      wide = com.microsoft.MatMulNBits<K = 64, N = 160, bits = 4, block_size = 32>(n, codes, scales)
      best, chosen = TopK(logits, k)  shares = Softmax(best)  y = Concat<axis = 1>(shares, wide)"""
    used, y = run(body, feeds, "matmul_dots", weights={"codes": codes})
    normed = x / np.sqrt((x**2).mean() + 1e-5) * gain
    weights = (nibbles(codes).reshape(320, 32) - 8) * scales[:, None]
    shares = np.exp(np.sort(normed @ router)[:, :-4:-1])
    assert used == ["matmul_dots", "sequence"]
    assert_close(y, np.hstack([shares / shares.sum(), normed @ weights.reshape(160, 64).T]))


def test_padded_windows_on_matrices(run):
    feeds = normals(np.float16, x=(1, 5, 6, 8), w=(16, 8, 3, 3))
    body = "t = Transpose<perm = [0, 3, 1, 2]>(x)  y = Conv<pads = [1, 1, 1, 1]>(t, w)"
    used, y = run(body, feeds, SMALL_MATRIX_TILE)
    padded = np.pad(feeds["x"].astype(np.float64), [(0, 0), (1, 1), (1, 1), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))
    assert used == ["matmul_matrix"]
    assert_close(y, np.einsum("nhwcij,ocij->nohw", windows, feeds["w"]))


def test_causal_attention_on_matrices(run):
    feeds = normals(np.float16, q=(1, 2, 75, 8), k=(1, 2, 75, 8), v=(1, 2, 75, 8))
    q, k, v = (array.astype(np.float64) for array in feeds.values())
    weights = np.tril(np.exp(q @ k.swapaxes(2, 3) / 8**0.5))
    used, y = run("y = Attention<is_causal = 1>(q, k, v)", feeds, ATTENTION_TILE)
    assert used == ["attention_matrix"]
    assert_close(y, weights / weights.sum(-1, keepdims=True) @ v)


def test_attention_with_sinks_on_matrices(run):
    feeds = normals(np.float16, q=(2, 21, 8), k=(2, 8, 40), v=(2, 40, 8), sinks=(2, 21, 1))
    q, k, v, sinks = (array.astype(np.float64) for array in feeds.values())
    body = """s = MatMul(q, k)  c = Concat<axis = -1>(s, sinks)  p = Softmax(c)  zero = Constant<value_ints = [0]>()
      last = Constant<value_ints = [-1]>()  w = Slice(p, zero, last, last)  y = MatMul(w, v)"""
    used, y = run(body, feeds, ATTENTION_TILE)
    assert used == ["attention_matrix"]
    assert_close(y, np.exp(q @ k) / (np.exp(q @ k).sum(-1, keepdims=True) + np.exp(sinks)) @ v)


def test_linear_attention(run):
    feeds = normals(np.float32, q=(1, 9, 12), k=(1, 9, 12), v=(1, 9, 10))
    q, k, v = (array.astype(np.float64) for array in feeds.values())
    body = 'y, s = LinearAttention<q_num_heads = 1, kv_num_heads = 1, update_rule = "linear", scale = 1.0>(q, k, v)'
    used, y = run(body.replace("LinearAttention", "com.microsoft.LinearAttention"), feeds, "linear_attention")
    assert used[0] == "linear_attention"
    assert_close(y, np.tril(q @ k.swapaxes(1, 2)) @ v)


def test_a_lone_token_with_norms_of_its_query_and_key(run):
    feeds = normals(np.float32, q=(1, 1, 40), k=(1, 1, 40), v=(1, 1, 10))
    q, k, v = (array.astype(np.float64) for array in feeds.values())
    body = """a = LpNormalization(q)  b = LpNormalization(k)
      y, s = com.microsoft.LinearAttention<q_num_heads = 1, kv_num_heads = 1, update_rule = "linear",
                                           scale = 1.0>(a, b, v)"""
    used, y = run(body, feeds, "linear_attention")
    assert "rows" not in used
    assert_close(y, (q * k).sum() / np.linalg.norm(q) / np.linalg.norm(k) * v)


def test_half_precision_sums_are_made_in_f32(run):
    feeds = {"a": np.ones((16, 4100), np.float16), "b": np.ones((4100, 16), np.float16)}
    used, y = run("y = MatMul(a, b)", feeds, SMALL_MATRIX_TILE)
    assert used == ["matmul_matrix"]
    assert (y == 4100).all()


def test_f32_is_multiplied_as_f16_only_on_request(run):
    feeds = {"a": np.full((16, 32), 1 + 2**-13, np.float32), "b": np.full((32, 16), 4096, np.float32)}
    for options, kind, expected in ([], "matmul_sliced", 2**17 + 16), (["--f16-products"], "matmul_matrix", 2**17):
        used, y = run("y = MatMul(a, b)", feeds, SMALL_MATRIX_TILE, *options)
        assert used == [kind]
        assert y.dtype == np.float32 and (y == expected).all()


def test_bytes_on_matrices(run):
    random = np.random.default_rng(0)
    feeds = {name: random.integers(0, 256, shape, np.uint8) for name, shape in (("a", (21, 40)), ("b", (40, 19)))}
    body = "z = Constant<value = uint8 {131}>()  p = MatMulInteger(a, b, z)  y = Cast<to = 1>(p)"
    used, y = run(body, feeds, SMALL_MATRIX_TILE)
    assert used == ["matmul_matrix"]
    assert (y == (feeds["a"].astype(np.int64) - 131) @ feeds["b"]).all()

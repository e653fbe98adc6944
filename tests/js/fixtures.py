"""Writes a set of files for the JavaScript tests, and prints its folder: python -m js.fixtures small|minilm"""

import json
import sys

import numpy as np
import onnx
from models.case import cached, ort_outputs, ort_session
from models.pretrained import minilm_file, sentence_batches
from onnx import numpy_helper, parser

TYPES = ["float", "double", "float16", "bool", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64))]
TABLE_ROWS = 3 << 20  # Several pieces of an upload and of a download.


def save(path, graph, weights=None, **options):
    model = parser.parse_model(f'<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]> {graph}')
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in (weights or {}).items())
    onnx.save(model, path, **options)


def small(folder):
    """support.mjs repeats the formulas of the weights."""
    linear = """linear (float[batch, 64] x) => (float[batch, 32] y, float[batch, 32] rectified) {
        product = MatMul(x, w)
        y = Add(product, b)
        rectified = Relu(y)
    }"""
    weights = {"w": (np.arange(64 * 32, dtype="f").reshape(64, 32) % 7) - 3, "b": np.arange(32, dtype="f")}
    save(folder / "linear.onnx", linear, weights)
    echo = """echo (float[batch, 64] x) => (float[batch, 32] y, float[batch, 64] same) {
        y = MatMul(x, w)
        same = Identity(x)
    }"""
    save(folder / "echo.onnx", echo, {"w": weights["w"]})
    fixed = """fixed (float[1, 3, 6, 4] past, float[1, tokens, 12] fresh, int32[1] last, int32 total)
        => (float[1, tokens, 12] mixed, float[1, 3, 6, 4] keys, float[1, 3, 6, 4] present) {
        mixed, keys, present = com.microsoft.GroupQueryAttention<num_heads = 3, kv_num_heads = 3>(
            fresh, fresh, fresh, past, past, last, total)
    }"""
    save(folder / "fixed.onnx", fixed)
    # One weight that is packed, and one that is larger than all the staging buffers and no whole number of words.
    bulky = """bulky (float[1, 64] x, int64[3] at) => (float[1, 32] y, uint8[3] picked) {
        y = Gemm<transB = 1>(x, w)
        picked = Gather(table, at)
    }"""
    table = (np.arange(21_000_003) % 251).astype(np.uint8)
    save(folder / "bulky.onnx", bulky, {"w": weights["w"].T.copy(), "table": table})
    external = {"save_as_external_data": True, "size_threshold": 0}
    save(folder / "external.onnx", linear, weights, location="weights #1.bin", **external)
    escaping = onnx.load(folder / "external.onnx", load_external_data=False)
    for tensor in escaping.graph.initializer:
        next(entry for entry in tensor.external_data if entry.key == "location").value = "../weights #1.bin"
    (folder / "inner").mkdir()
    (folder / "inner/escaping.onnx").write_bytes(escaping.SerializeToString())

    # Two nodes, since a model of one may run on the host.
    step = "step (float[n] x) => (float[n] y) <float one = {1}> { same = Identity(x) y = Add(same, one) }"
    save(folder / "step.onnx", step)
    save(folder / "square.onnx", "square (float[batch, 3] x) => (float[batch, 3] y) { y = Mul(x, x) }")
    save(folder / "top_k.onnx", "best (float[] x, int64[1] k) => (float[] v, int64[] i) { v, i = TopK(x, k) }")

    append = """append (float[1, 3, p, 4] past, float[1, 3, t, 4] fresh) => (float[1, 3, n, 4] present) {
        doubled = Add(fresh, fresh)
        present = Concat<axis = 2>(past, doubled)
    }"""
    save(folder / "append.onnx", append)

    save(folder / "random.onnx", "noise (float[n] x) => (float[n] y) { y = RandomUniformLike(x) }")

    endless = """endless (float[2] x, int64 trips) => (float[2] y) {
        y = Loop<body = turn (int64 i, bool going, float[2] before) => (bool goes_on, float[2] after) {
            goes_on = Identity(going)
            after = Neg(before)
        }>(trips, "", x)
    }"""
    save(folder / "loop.onnx", endless)

    lookup = """lookup (int64[n] index) => (int32[n] wide, uint8[n] narrow) {
        wide = Gather(words, index)
        narrow = Gather(bytes, index)
    }"""
    rows = np.arange(TABLE_ROWS + 1)
    save(folder / "lookup.onnx", lookup, {"bytes": (rows % 251).astype("u1"), "words": rows.astype("i4")})

    squared = """squared (float[1, 1] root) => (float[1, 1] y) <float[2] table = {10, 20}> {
        square = MatMul(root, root)
        index = Cast<to = 7>(square)
        [pick] y = Gather(table, index)
    }"""
    save(folder / "squared_index.onnx", squared)
    passing = """passing (uint8[n] x) => (uint8[n] same, uint8[n] again, uint8[n] doubled) {
        same = Identity(x)
        again = Identity(x)
        doubled = Add(x, x)
    }"""
    save(folder / "bytes.onnx", passing)

    inputs = ", ".join(f"{name}[n] {name}_in" for name in TYPES)
    outputs = ", ".join(f"{name}[m] {name}_out" for name in TYPES)
    nodes = "\n".join(f"{name}_out = Concat<axis = 0>({name}_in, {name}_in)" for name in TYPES)
    save(folder / "types.onnx", f"types ({inputs}) => ({outputs}) {{ {nodes} }}")


def minilm(folder):
    """The model, with ONNX Runtime's results on the CPU in runs.json."""
    (folder / "onnx").mkdir()
    (folder / "onnx/model.onnx").symlink_to(minilm_file("model.onnx"))

    def plain(tensors):
        return {
            name: {"type": str(array.dtype), "dims": array.shape, "data": array.ravel().tolist()}
            for name, array in tensors.items()
        }

    session = ort_session(folder / "onnx/model.onnx")
    runs = [{"feeds": plain(feeds), "outputs": plain(ort_outputs(session, feeds))} for feeds in sentence_batches()]
    (folder / "runs.json").write_text(json.dumps(runs))


if __name__ == "__main__":
    write = {"small": small, "minilm": minilm}[sys.argv[1]]
    print(cached(f"js_{write.__name__}", write))

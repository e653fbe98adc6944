"""Models for the tests of what a session takes from its caller: python -m js.loading_models taking"""

import sys

import numpy as np
from models.case import cached

from .fixtures import save


def taking(folder):
    delay = "delay (float[n] x, float[n] s) => (float[n] y, float[n] next) { y = Add(x, s) next = Identity(x) }"
    save(folder / "delay.onnx", delay)

    # Either branch sums 64 weights: `scale` on one, and twice that, transposed, on the other.
    branches = """branches (bool flag, float[1, 64] x) => (float[1, 64] y) {
        y = If<
            then_branch = plain () => (float[1, 64] a) { a = MatMul(x, first) },
            else_branch = transposed () => (float[1, 64] b) { b = Gemm<transB = 1>(x, second) }
        >(flag)
    }"""
    for scale in (1, 3):
        weights = {"first": np.full((64, 64), scale, "f"), "second": np.full((64, 64), 2 * scale, "f")}
        (folder / str(scale)).mkdir()
        save(folder / f"{scale}/branches.onnx", branches, weights)
        external = {"save_as_external_data": True, "all_tensors_to_one_file": False}
        save(folder / f"{scale}/external.onnx", branches, weights, **external)


if __name__ == "__main__":
    print(cached(f"js_{sys.argv[1]}", {"taking": taking}[sys.argv[1]]))

"""Each limit in docs/limits.md is refused in words, within a cap on memory and on processor time."""

import resource
import signal
import subprocess

import pytest
from onnx import TensorProto, helper
from weft_cli import ROOT, assert_fails

from .files import save_model, text_model, value

WEFT = ROOT / "build/native/weft"


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


def run_capped(model):
    return subprocess.run([WEFT, "run", model], capture_output=True, text=True, preexec_fn=cap)


def doubling_functions(depth):
    header = '<domain: "f", opset_import: ["": 21, "f": 1]>'
    calls = [f"{header} F{i}(x) => (y) {{ t = f.F{i + 1}(x)  y = f.F{i + 1}(t) }}" for i in range(depth)]
    return f"g(float x) => (y) {{ y = f.F0(x) }} {' '.join(calls)} {header} F{depth}(x) => (y) {{ y = Neg(x) }}"


def spread(shape, rest):
    return f"g(float x) => (y) {{ shape = Constant<value_ints = {shape}>()  wide = Expand(x, shape)  {rest} }}"


# Steps of single bytes are unrolled.
SCAN = "flags = Cast<to = 9>(wide)  y = Scan(flags) <num_scan_inputs = 1, body = g(item) => (out) { out = Not(item) }>"
PAST_A_LIMIT = {
    "declared rank": (f"g(float{[1] * 33} x) => (y) {{ y = Neg(x) }}", 1, "limit is 32"),
    "computed rank": (spread([1] * 33, "y = Neg(wide)"), 1, "limit is 32"),
    "nesting": (doubling_functions(33), 1, "more than 32 deep"),
    "nodes": (doubling_functions(30), 1, "more than 1000000 nodes"),
    "input size": ("g(float[100000, 100000] x) => (y) { y = Neg(x) }", 1, "2^31 elements"),
    "computed size": (spread([100_000, 100_000], "y = Neg(wide)"), 1, "2^31 elements"),
    "overflow": (spread([2**40, 2**40], "y = Neg(wide)"), 2, "too large"),
    "steps": (spread([2**30], SCAN), 1, "limit is 65536"),
    "pieces": (spread([2**30], "y = SplitToSequence(wide)"), 1, "limit is 65536"),
}


@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_a_model_past_a_limit(tmp_path, limit):
    text, code, phrase = PAST_A_LIMIT[limit]
    assert_fails(run_capped(text_model(tmp_path / "m.onnx", text)), code, phrase)


@pytest.mark.slow
def test_a_model_of_too_many_primitives(tmp_path):
    nodes = [helper.make_node("Asinh", [f"v{i}"], [f"v{i + 1}"]) for i in range(200_000)]
    model = save_model(tmp_path / "m.onnx", nodes, [value("v0", [4])], [value("v200000", [4])])
    assert_fails(run_capped(model), 1, "over 4000000 primitive steps")


def test_a_small_file_of_huge_sparse_tensors(tmp_path):
    def empty(name):
        nothing = helper.make_tensor(name, TensorProto.FLOAT, [0], [])
        return helper.make_sparse_tensor(nothing, helper.make_tensor("", TensorProto.INT64, [0], []), [1 << 25])

    nodes = [helper.make_node("Constant", [], [f"c{i}"], sparse_value=empty(f"c{i}")) for i in range(1000)]
    assert_fails(run_capped(save_model(tmp_path / "m.onnx", nodes, [], [value("c0", None)])), 1, "when expanded")


def test_ctrl_c_ends_a_loop_that_never_does(weft, tmp_path):
    text = """g(float x) => (y) {
        y = Loop("", "", x) <body = g(int64 i, bool on, before) => (on, after) { after = Neg(before) }> }"""
    command = [ROOT / "weft", "run", text_model(tmp_path / "m.onnx", text), "--host", weft.host]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        try:
            assert any(line.startswith("Generated") for line in process.stderr)
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.5)
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == -signal.SIGINT
        finally:
            process.kill()

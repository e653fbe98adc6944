"""Stock ONNX Runtime with Weft as its provider. Its profiler tells who ran what."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from cli.files import text_model
from manual.pages import example_model, output_of
from models.case import F32_TOLERANCE, ort_session, read_data_sets
from models.pretrained import minilm

WEFT = "WeftExecutionProvider"
X = np.float32([[1, -2, 3], [0, 5, -1]])


@pytest.fixture
def run(package, tmp_path):
    def run(model, *feeds):
        """Checks the results against ORT's own. Gives how many regions Weft ran, and the operators left to the CPU."""
        if isinstance(model, str):
            opsets = '["": 21, "ai.onnx.ml": 3, "com.microsoft": 1]'
            onnx.save(onnx.parser.parse_model(f"<ir_version: 10, opset_import: {opsets}> {model}"), tmp_path / "m.onnx")
            model = tmp_path / "m.onnx"
        options = onnxruntime.SessionOptions()
        options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "profile")
        session = onnxruntime.InferenceSession(model, options, providers=[package.register_with_onnxruntime()])
        session.disable_fallback()
        for given in feeds:
            for actual, expected in zip(session.run(None, given), ort_session(model).run(None, given), strict=True):
                np.testing.assert_allclose(actual, expected, **F32_TOLERANCE, strict=True)
        events = json.loads(Path(session.end_profiling()).read_text())
        kernels = {event["name"]: event["args"] for event in events if "provider" in event.get("args", {})}.values()
        kernels = [kernel for kernel in kernels if not kernel["op_name"].startswith("Memcpy")]
        on_cpu = sorted(kernel["op_name"] for kernel in kernels if kernel["provider"] != WEFT)
        return len(kernels) - len(on_cpu), on_cpu

    return run


def test_minilm_is_one_region_for_all_sizes(run):
    case = minilm()
    first, *_, batch = (feeds for feeds, _ in read_data_sets(case))
    assert run(case / "model.onnx", first, batch) == (1, [])


@pytest.mark.parametrize(
    ("step", "left"),
    [
        ("b = ai.onnx.ml.Scaler<offset = [1.0], scale = [2.0]>(a)", ["Scaler"]),
        ("s = Cast<to = 8>(a)  b = Cast<to = 1>(s)", ["Cast", "Cast"]),
    ],
)
def test_a_step_in_the_middle_is_left_to_the_cpu(run, step, left):
    model = f"g(float[n, 3] x) => (float[n, 3] y) {{ a = Relu(x)  {step}  c = Mul(a, b)  y = Softmax(c) }}"
    assert run(model, {"x": X}, {"x": X[:1]}, {"x": X[:0]}) == (2, left)


def test_so_is_a_form_of_an_operator_that_weft_lacks(run):
    model = """g(float[n, 3] x, float[n, 2] r, float[2, 3, 3] w) => (float[n, 3] y) {
      a = Neg(x)  b = com.microsoft.MoE<k = 2, use_sparse_mixer = 1>(a, r, w, "", w)  y = Neg(b) }"""
    assert run(model, {"x": X, "r": X[:, :2].copy(), "w": np.ones((2, 3, 3), np.float32)}) == (2, ["MoE"])


def test_branches_go_with_their_node(run):
    model = """g(float[n, 3] x, bool c) => (float[n, 3] y, float[n, 3] z) <float[3] k = {1, 2, 3}> {
      a = Abs(x)
      y = If(c) <then_branch = t() => (float[n, 3] p) { p = Mul(a, k) },
                 else_branch = e() => (float[n, 3] q) <float h = {0.5}> { q = Add(x, h) }>
      z = Sub(y, a) }"""
    assert run(model, {"x": X, "c": np.array(True)}, {"x": X, "c": np.array(False)}) == (1, [])


def test_a_branch_on_the_cpu_reads_a_result_of_weft(run):
    model = """g(float[n, 3] x, bool c) => (float[n, 3] a, float[n, 3] z) {
      a = Abs(x)
      y = If(c) <then_branch = t() => (float[n, 3] p) { p = ai.onnx.ml.Scaler<offset = [1.0], scale = [2.0]>(a) },
                 else_branch = e() => (float[n, 3] q) { q = Identity(a) }>
      z = Sub(y, x) }"""
    regions, on_cpu = run(model, *({"x": X * i, "c": np.array(i < 3)} for i in range(5)))
    assert regions == 2 and {"If", "Scaler"} <= set(on_cpu)


def test_a_bad_index_names_its_node(run):
    model = "g(float[n, 3] x, int64[1] i) => (float[1, 3] y) { [lookup] y = Gather(x, i) }"
    with pytest.raises(Exception, match='"lookup".*7 is outside'):
        run(model, {"x": X, "i": np.int64([7])})


@pytest.fixture
def bound(package, tmp_path):
    def bound(text):
        session = onnxruntime.InferenceSession(
            text_model(tmp_path / "m.onnx", text), providers=[package.register_with_onnxruntime()]
        )
        session.disable_fallback()
        return session, session.io_binding()

    return bound


def test_io_binding_carries_a_cache_from_run_to_run(bound):
    session, binding = bound("""g(float[1, n, 4] past, float[1, 1, 4] x) => (float[1, m, 4] present, float y) {
      present = Concat<axis = 1>(past, x)  y = ReduceSum<keepdims = 0>(present) }""")
    rows = np.arange(24, dtype=np.float32).reshape(1, 6, 4)
    caches = [onnxruntime.OrtValue.ortvalue_from_numpy(rows[:, :0], "webgpu")]
    for i in range(6):
        binding.bind_ortvalue_input("past", caches[-1])
        binding.bind_cpu_input("x", rows[:, i : i + 1])
        binding.bind_output("present", "webgpu")
        binding.bind_output("y")
        session.run_with_iobinding(binding)
        present, y = binding.get_outputs()
        assert y.numpy() == rows[:, : i + 1].sum() and present.device_name() != "cpu"
        caches.append(present)
    for i, cache in enumerate(caches):
        np.testing.assert_array_equal(cache.numpy(), rows[:, :i], strict=True)


def test_a_bound_input_keeps_its_values_until_it_is_updated(bound):
    session, binding = bound("g(float[n] x) => (float[n] y, float[n] x) { y = Neg(x) }")
    x = np.arange(20_000, dtype=np.float32)
    given = x.copy()
    value, y = (onnxruntime.OrtValue.ortvalue_from_numpy(given, "webgpu") for _ in range(2))
    given[:] = 0
    binding.bind_ortvalue_input("x", value)
    binding.bind_ortvalue_output("y", y)
    for scale in (1, 1, 1, 2):
        if scale > 1:
            value.update_inplace(x * scale)
        session.run_with_iobinding(binding)
        np.testing.assert_array_equal(y.numpy(), -x * scale)
    np.testing.assert_array_equal(session.run(["x"], {"x": x})[0], x)


def test_with_no_adapter_it_claims_nothing(site, tmp_path):
    code = f"""import onnxruntime, weft
session = onnxruntime.InferenceSession({str(example_model(tmp_path))!r}, providers=[weft.register_with_onnxruntime()])
print(weft.devices(), session.run(None, {{"x": [[1, 2, 3]]}})[0])"""
    environment = os.environ | {"PYTHONPATH": site, "VK_DRIVER_FILES": tmp_path / "absent.json"}
    assert output_of(sys.executable, "-c", code, env=environment) == "[] [[1. 4. 9.]]\n"

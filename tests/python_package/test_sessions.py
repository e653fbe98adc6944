import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cli.files import WEIGHT, linear_model, text_model
from manual.pages import blocks, example_model, output_of
from models import test_decoders
from models.case import F32_TOLERANCE, ort_session, read_data_sets
from models.pretrained import MINILM, minilm
from weft_cli import ROOT

ENDLESS = """g(int64 count, float[1] x) => (y) {
  y = Loop<body = b(int64 i, bool go, float[1] a) => (bool more, float[1] next) { more = Identity(go)  next = Sin(a) }>
    (count, "", x) }"""


def test_the_wheel_needs_nothing_of_the_checkout_or_the_set_up(site):
    programs = [
        path for path in (site / "weft/lib").iterdir() if path.is_file() and path.read_bytes()[:4] == b"\x7fELF"
    ]
    assert len(programs) == 4
    for program in programs:
        libraries = output_of("ldd", program, env={"PATH": os.defpath})
        assert "not found" not in libraries.replace("libcurl.so.4 => not found", "")
        assert str(ROOT) not in libraries and os.environ["WEFT_ENV"] not in libraries
        assert b"libvulkan_lvp" not in program.read_bytes()


def test_minilm_is_declared_and_run_as_by_ort(package):
    case = minilm()
    progress = []
    session = package.InferenceSession(case / "model.onnx", on_progress=lambda *bytes: progress.append(bytes))
    ort = ort_session(case / "model.onnx")
    for own, theirs in ((session.get_inputs(), ort.get_inputs()), (session.get_outputs(), ort.get_outputs())):
        assert [(x.name, x.type, x.shape) for x in own] == [(x.name, x.type, x.shape) for x in theirs]
    feeds, expected = next(read_data_sets(case))
    np.testing.assert_allclose(session.run(None, feeds)[0], expected["last_hidden_state"], **F32_TOLERANCE)
    assert progress[-1][0] == progress[-1][1] > 80e6 and session.stats()["dispatches"] > 0


def test_inputs_in_any_layout_from_several_threads(package, tmp_path):
    session = package.InferenceSession(linear_model(tmp_path / "m.onnx").read_bytes())
    x = np.arange(24, dtype=np.float32).reshape(6, 4)
    frozen = np.frombuffer(x.tobytes(), np.float32).reshape(6, 4)
    given = [x, x[::2], np.asfortranarray(x), x.astype(">f4"), x.tolist(), x[:0], frozen] * 4
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda value: session.run(["y"], {"x": value})[0], given))
    for value, result in zip(given, results, strict=True):
        np.testing.assert_allclose(result, np.float32(value) @ WEIGHT, rtol=1e-6)


def test_errors_have_types(package, tmp_path):
    session = package.InferenceSession(linear_model(tmp_path / "m.onnx"))
    for feeds, phrase in (
        ({"x": np.ones((1, 4))}, "convert it"),
        ({}, "is missing"),
        ({"x": np.array(["a"])}, "holds"),
    ):
        with pytest.raises(package.InvalidInputError, match=phrase):
            session.run(None, feeds)
    with pytest.raises(package.InvalidModelError):
        package.InferenceSession(b"not a model")
    with pytest.raises(package.UnsupportedError, match="Nonsense"):
        package.InferenceSession(text_model(tmp_path / "n.onnx", "g(float[1] x) => (y) { y = Nonsense(x) }"))
    with pytest.raises(package.DeviceError, match="no adapter matches"):
        package.InferenceSession(tmp_path / "m.onnx", package.SessionOptions(adapter="absent"))
    with pytest.raises(ZeroDivisionError):
        package.InferenceSession(tmp_path / "m.onnx", on_progress=lambda loaded, total: loaded / 0)


def test_ctrl_c_ends_a_run_and_spares_the_session(package, tmp_path):
    session = package.InferenceSession(text_model(tmp_path / "m.onnx", ENDLESS))
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    # The timer needs the GIL.
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        session.run(None, {"count": 2**62, "x": [1]})
    signal.signal(signal.SIGINT, earlier)
    np.testing.assert_allclose(session.run(None, {"count": 1, "x": [1]})[0], np.sin([1]), rtol=1e-6)


def test_generate_gives_orts_tokens(package):
    case = test_decoders.exported(test_decoders.tiny, "built")
    prompt, expected = (np.load(case / "q4.npz")[key] for key in ("prompt", "tokens"))
    session = package.InferenceSession(case / "q4.onnx")
    first = session.generate(prompt, max_new_tokens=8, temperature=None)
    assert list(first) == list(expected[:8])
    second = session.generate([*prompt, *expected[:8]], max_new_tokens=8, after=first)
    assert list(second) == list(expected[8:16]) and second.reused_tokens == len(prompt) + 7
    assert list(session.generate([prompt, prompt], stop_tokens={expected[0]})) == [[expected[0]] * 2]
    with pytest.raises(package.InvalidInputError, match="beams=2"):
        session.generate(prompt, beams=2)


def test_the_commands(package, site, tmp_path):
    assert package.devices()[0]["limits"]
    assert package.assess(linear_model(tmp_path / "-m.onnx"), batch=5, plan_only=True)["dims"] == {"batch": 5}
    with pytest.raises(package.InvalidInputError, match="no free dimension"):
        package.assess(tmp_path / "-m.onnx", dims={"rows": 1}, plan_only=True)
    assert package.InferenceSession(f"hf:{MINILM}/onnx/model.onnx").get_inputs()[0].name == "input_ids"
    assert package.__version__ in output_of(site / "bin/weft", "--version", env=os.environ | {"PYTHONPATH": site})


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/ort-plugin.md"])
def test_the_manuals_first_example_runs(site, tmp_path, page):
    example_model(tmp_path)
    code = blocks(page, "python")[0] + "print(y.tolist())"
    assert (
        output_of(sys.executable, "-c", code, cwd=tmp_path, env=os.environ | {"PYTHONPATH": site})
        == "[[1.0, 4.0, 9.0]]\n"
    )

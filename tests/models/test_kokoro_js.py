"""Unmodified kokoro-js in a fresh app, on the packed tarball. Too slow for CI: run `pytest tests -m slow`."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

from . import speech

pytestmark = pytest.mark.slow

SPEAK = Path(__file__).parents[1] / "js/speak.mjs"
FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "onnx/model.onnx", "onnx/model_quantized.onnx"]
VERSION_4 = {"@huggingface/transformers": "4.3.2"}


@pytest.fixture
def speak(tmp_path):
    (tmp_path / "kokoro/onnx").mkdir(parents=True)
    for file in FILES:
        (tmp_path / "kokoro" / file).symlink_to(speech.download(speech.KOKORO, file))

    def run(**request):
        request |= {"folder": str(tmp_path), "model": "kokoro"}
        return subprocess.run(["node", SPEAK, json.dumps(request)], capture_output=True, text=True, timeout=3600)

    return run


@pytest.mark.parametrize(
    ("place", "options", "overrides"),
    [
        pytest.param("Node", {"dtype": "q8"}, {}, id="node-q8"),
        pytest.param("Node", {"dtype": "fp32"}, {}, id="node-fp32"),
        pytest.param("Node", {"dtype": "fp32", "device": "webgpu"}, VERSION_4, id="node-fp32-third-override"),
        pytest.param("Chromium", {"dtype": "q8"}, {}, id="chromium-q8"),
        pytest.param("Chromium", {"dtype": "fp32", "device": "webgpu"}, {}, id="chromium-fp32"),
    ],
)
def test_kokoro_js_sounds_like_ort(speak, place, options, overrides):
    # SwiftShader's time grows with the length of the sound.
    finished = speak(
        place=place, options=options, overrides=overrides, text="Hello.", speed=1 if place == "Node" else 2
    )
    assert finished.returncode == 0, finished.stderr
    spoken = json.loads(finished.stdout)
    assert spoken["runtimes"] == ["weft", "common"]

    feeds = {name: np.array(t["data"], t["type"]).reshape(t["dims"]) for name, t in spoken["feeds"].items()}
    speech.assert_sounds_like_ort(np.float32(spoken["audio"]), options["dtype"], feeds)


def test_without_the_third_override_kokoro_js_refuses_webgpu_in_node(speak):
    finished = speak(place="Node", options={"device": "webgpu"}, text="Hello.")
    assert 'Unsupported device: "webgpu"' in finished.stderr

"""Unmodified kokoro-js in a fresh app, on the packed tarball. Too slow for CI: run `pytest tests -m slow`."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from . import speech

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
FILES = {"fp32": "onnx/model.onnx", "q8": "onnx/model_quantized.onnx"}


def output_of(folder, *command):
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True, timeout=1800).stdout


def install(app, more_overrides):
    [packed] = json.loads(output_of(ROOT, "npm", "pack", "--json", "--ignore-scripts", "--pack-destination", app))
    overrides = dict.fromkeys(("onnxruntime-node", "onnxruntime-web"), f"file:{app / packed['filename']}")
    manifest = {"dependencies": {"kokoro-js": "1.2.1"}, "overrides": overrides | more_overrides}
    (app / "package.json").write_text(json.dumps(manifest))
    output_of(app, "npm", "install", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund")
    shutil.copy(ROOT / "tests/js/speak.mjs", app)
    (app / "kokoro/onnx").mkdir(parents=True)
    for file in ("config.json", "tokenizer.json", "tokenizer_config.json", *FILES.values()):
        (app / "kokoro" / file).symlink_to(speech.download(speech.KOKORO, file))


@pytest.mark.parametrize(
    ("options", "more_overrides"),
    [
        pytest.param({"dtype": "q8"}, {}, id="q8"),
        pytest.param({"dtype": "fp32", "device": "webgpu"}, {"@huggingface/transformers": "4.3.2"}, id="fp32-webgpu"),
        pytest.param({"dtype": "fp32"}, {}, id="fp32"),
    ],
)
def test_kokoro_js_sounds_like_ort(tmp_path, options, more_overrides):
    install(tmp_path, more_overrides)
    request = {"folder": str(tmp_path), "model": "kokoro", "options": options, "text": "Hello."}
    spoken = json.loads(output_of(tmp_path, "node", "speak.mjs", json.dumps(request)))
    assert spoken["runtimes"] == ["weft"]

    feeds = {name: np.array(t["data"], t["type"]).reshape(t["dims"]) for name, t in spoken["feeds"].items()}
    speech.assert_sounds_like_ort(np.float32(spoken["audio"]), options["dtype"], feeds)

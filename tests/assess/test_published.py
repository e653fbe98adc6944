"""Plans of published models, beside real runs."""

import numpy as np
import pytest
from models.pretrained import minilm_file
from models.speech import PIPER, download, kokoro_file
from weft_cli import input_options

from .support import assess, bench, figures

pytestmark = pytest.mark.slow
KOKORO_SAMPLES_A_FRAME, PIPER_SAMPLES_A_FRAME = 600, 256


@pytest.mark.parametrize("file", ["model.onnx", "model_quantized.onnx"])
def test_minilm(native, file):
    arguments = (minilm_file(file), "--dim", "batch_size=2", "--dim", "sequence_length=9")
    assert figures(assess(native, *arguments, "--seconds", "0")) == figures(bench(native, *arguments))


def plan_and_run(native, folder, model, feeds, samples_a_frame):
    (audio,) = native.run(model, feeds).values()
    arguments = (model, *input_options(feeds, folder))
    hint = ("--hint", str(audio.size // samples_a_frame))
    return figures(assess(native, *arguments, *hint, "--plan-only", "--device", "0")), figures(
        bench(native, *arguments)
    )


def test_kokoro_given_its_length(native, tmp_path):
    feeds = {"input_ids": np.array([[0, 50, 0]]), "style": np.zeros((1, 256), np.float32), "speed": np.float32([4])}
    planned, real = plan_and_run(native, tmp_path, kokoro_file("fp32"), feeds, KOKORO_SAMPLES_A_FRAME)
    assert planned == real


def test_piper_stays_within_its_greatest_counts(native, tmp_path):
    feeds = {"input": np.array([[1, 0, 20, 0, 2]]), "input_lengths": np.array([5]), "scales": np.float32([0, 1, 0])}
    planned, real = plan_and_run(native, tmp_path, download(*PIPER), feeds, PIPER_SAMPLES_A_FRAME)
    print(planned, real)
    assert real["peak_bytes"] <= planned["peak_bytes"] < 1.01 * real["peak_bytes"]

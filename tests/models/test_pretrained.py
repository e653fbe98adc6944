import numpy as np
from weft_cli import mostly_native

from . import pretrained
from .case import read_data_sets

pytestmark = mostly_native


def test_minilm_matches_ort_in_at_most_50_dispatches(weft):
    report = weft.check(pretrained.minilm())
    assert report["passed"]
    assert 0 < report["dispatches"] <= 50


def test_minilm_fp16_matches_f32_for_every_token(weft):
    case = pretrained.minilm_fp16()
    for feeds, outputs in read_data_sets(case):
        expected = outputs["last_hidden_state"]
        got = weft.run(case / "model.onnx", feeds)["last_hidden_state"]
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
        cosines = np.vecdot(got, expected) / (np.linalg.norm(got, axis=-1) * np.linalg.norm(expected, axis=-1))
        assert cosines.min() >= 0.999
        np.testing.assert_allclose(np.linalg.norm(got, axis=-1), np.linalg.norm(expected, axis=-1), rtol=1e-2)


def test_resnet50_matches_ort(weft):
    assert weft.check(pretrained.resnet50())["passed"]


def test_minilm_q8_takes_no_dispatch_to_quantize_a_short_text(weft):
    report = weft.profile(pretrained.minilm_file("model_quantized.onnx"), pretrained.sentence_batches()[1])
    assert 0 < report["dispatches"] <= 43

"""Models with quantisation, control flow and data-dependent shapes. Too slow for CI: run `pytest tests -m slow`."""

import functools
import warnings

import numpy as np
import pytest
from tokenizers import Tokenizer

from . import pretrained, speech
from .case import F32_TOLERANCE, cached, ort_outputs, ort_session, write_data_sets
from .speech import download

pytestmark = pytest.mark.slow
WHISPER = "Xenova/whisper-tiny"

session_of = functools.cache(ort_session)


def ort_run(model, feeds):
    return ort_outputs(session_of(model), feeds)


def relative_error(got, expected):
    assert got.shape == expected.shape
    return np.linalg.norm(got - expected) / np.linalg.norm(expected)


def test_minilm_q8_is_closer_to_ort_than_to_f32(weft):
    """Last-bit differences flip some roundings to 8 bits, so the measure is what quantising costs ORT itself."""
    for feeds in pretrained.sentence_batches():
        model = pretrained.minilm_file("model_quantized.onnx")
        exact = ort_run(pretrained.minilm_file("model.onnx"), feeds)["last_hidden_state"]
        expected = ort_run(model, feeds)["last_hidden_state"]
        got = weft.run(model, feeds)["last_hidden_state"]
        assert relative_error(got, expected) < relative_error(exact, expected)
        assert relative_error(got, exact) < 1.25 * relative_error(expected, exact)


def transcribe(run, features, tokenizer):
    encoder, decoder = (download(WHISPER, f"onnx/{name}.onnx") for name in ("encoder_model", "decoder_model_merged"))
    encoded = run(encoder, {"input_features": features})["last_hidden_state"]
    prompt = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
    pasts = [value.name for value in session_of(decoder).get_inputs() if value.name.startswith("past")]
    cache = dict.fromkeys(pasts, np.zeros((1, 6, 0, 64), np.float32))
    tokens = []
    while len(tokens) < 12 and tokenizer.token_to_id("<|endoftext|>") not in tokens:
        ids = tokens[-1:] or [tokenizer.token_to_id(token) for token in prompt]
        feeds = {"input_ids": np.array([ids]), "encoder_hidden_states": encoded}
        outputs = run(decoder, feeds | cache | {"use_cache_branch": np.array([bool(tokens)])})
        renewed = [name for name in pasts if "decoder" in name or not tokens]
        cache |= {name: outputs[name.replace("past_key_values", "present")] for name in renewed}
        tokens.append(int(outputs["logits"][0, -1].argmax()))
    return tokens


def test_whisper_gives_the_same_tokens(weft):
    from transformers import WhisperFeatureExtractor

    features = WhisperFeatureExtractor()(speech.spoken_sentence(16000), sampling_rate=16000, return_tensors="np")
    tokenizer = Tokenizer.from_file(str(download(WHISPER, "tokenizer.json")))
    expected = transcribe(ort_run, features.input_features, tokenizer)
    assert "weather" in tokenizer.decode(expected)
    assert transcribe(weft.run, features.input_features, tokenizer) == expected


def write_detr(case):
    import torch
    from transformers import DetrForObjectDetection

    class Detector(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.detr = DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")

        def forward(self, image):
            found = self.detr(image)
            return found.logits, found.pred_boxes

    runs = [{"image": pretrained.clouds(1, *size)} for size in ((192, 256), (161, 130))]
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            Detector().eval(),
            (torch.from_numpy(runs[0]["image"]),),
            case / "model.onnx",
            input_names=["image"],
            output_names=["logits", "boxes"],
            dynamic_axes={"image": {2: "height", 3: "width"}},
            opset_version=17,
            dynamo=False,
        )
    write_data_sets(case, case / "model.onnx", runs, F32_TOLERANCE)


def test_detr_matches_ort(weft):
    assert weft.check(cached("detr", write_detr))["passed"]


def write_piper(case):
    (case / "model.onnx").symlink_to(download(*speech.PIPER))
    write_data_sets(case, case / "model.onnx", [speech.piper_feeds()], F32_TOLERANCE)


def test_piper_matches_ort(weft):
    assert weft.check(cached("piper", write_piper))["passed"]


@pytest.mark.parametrize("kind", ["fp32", "q8", "fp16", "q4", "q4f16"])
def test_kokoro_sounds_like_ort(weft, kind):
    feeds = speech.kokoro_feeds()
    speech.assert_sounds_like_ort(weft.run(speech.kokoro_file(kind), feeds)["waveform"], kind, feeds)

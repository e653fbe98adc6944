"""Inputs for the speech models, and a distance between sounds that ignores phase."""

import json
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download

from .case import cached, ort_outputs, ort_session
from .pretrained import to_float16

# "The weather is cold today."
PHONEMES = "ðə wˈɛðɚ ɪz kˈoʊld tədˈeɪ."
PIPER = ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
PIPER_RATE = 22050
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
KOKORO_RATE = 24000


def download(repository, file):
    return Path(hf_hub_download(repository, file)).resolve()


def piper_feeds():
    """Both noise scales are 0, which makes the voice repeatable."""
    table = json.loads(download(PIPER[0], f"{PIPER[1]}.json").read_text())["phoneme_id_map"]
    ids = [table[symbol][0] for symbol in "_".join(f"^{PHONEMES}$")]
    return {"input": np.array([ids]), "input_lengths": np.array([len(ids)]), "scales": np.float32([0, 1, 0])}


def spoken_sentence(rate):
    audio = ort_outputs(ort_session(download(*PIPER)), piper_feeds())["output"].ravel()
    return np.interp(np.arange(0, len(audio), PIPER_RATE / rate), np.arange(len(audio)), audio)


def kokoro_file(kind):
    """fp32 and q8 are the published files. The others are made here with ORT's tools, since mirrors lack them."""
    if kind in ("fp32", "q8"):
        return download(KOKORO, "onnx/model.onnx" if kind == "fp32" else "onnx/model_quantized.onnx")

    def write(case):
        from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

        model = onnx.load(kokoro_file("fp32"))
        if "q4" in kind:
            quantizer = MatMulNBitsQuantizer(model, block_size=32, is_symmetric=True)
            quantizer.process()
            model = quantizer.model.model
        onnx.save(to_float16(model) if "16" in kind else model, case / "model.onnx")

    return cached(f"kokoro_{kind}", write) / "model.onnx"


def assert_sounds_like_ort(audio, kind, feeds):
    """The phase is unstable, so spectra are compared: Weft may be twice as far from ORT's fp32 audio as ORT's own
    result for that type is. For fp32 the measure is ORT's fp16. So it is for q4f16, where ORT gives NaN."""
    exact = ort_outputs(ort_session(kokoro_file("fp32")), feeds)["waveform"]
    peer = ort_session(kokoro_file("fp16" if kind in ("fp32", "q4f16") else kind))
    distance, peer_distance = (
        spectral_distance(a, exact, KOKORO_RATE) for a in (audio, ort_outputs(peer, feeds)["waveform"])
    )
    print(f"{kind}: distance {distance:.3f}, ORT's {peer_distance:.3f}")
    assert kind != "fp32" or audio.size == exact.size
    assert distance <= 2 * peer_distance


def kokoro_feeds():
    """The style is neutral, since mirrors lack the voice files."""
    vocabulary = json.loads(download(KOKORO, "tokenizer.json").read_text())["model"]["vocab"]
    ids = [0, *(vocabulary[symbol] for symbol in PHONEMES), 0]
    return {"input_ids": np.array([ids]), "style": np.zeros((1, 256), np.float32), "speed": np.float32([1])}


def log_mel(audio, rate):
    from transformers import audio_utils

    filters = audio_utils.mel_filter_bank(513, 80, 0, rate / 2, rate)
    window = audio_utils.window_function(1024)
    return audio_utils.spectrogram(
        audio.ravel(), window, 1024, 256, mel_filters=filters, mel_floor=1e-3, log_mel="log"
    ).T


def spectral_distance(a, b, rate):
    """The mean log-mel difference along the best alignment in time, since quantisation changes the durations."""
    costs = np.abs(log_mel(a, rate)[:, None] - log_mel(b, rate)).mean(-1)
    best = np.full(np.add(costs.shape, 1), np.inf)
    best[0, 0] = 0
    for i, j in np.ndindex(costs.shape):
        best[i + 1, j + 1] = costs[i, j] + min(best[i, j], best[i, j + 1], best[i + 1, j])
    return best[-1, -1] / max(costs.shape)

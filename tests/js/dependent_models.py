"""Writes the files of the hand-over and dependents tests, and prints the folder: python -m js.dependent_models NAME"""

import json
import sys

import numpy as np
import onnx
from models import pretrained, speech
from models.case import cached
from onnx import numpy_helper, parser
from PIL import Image, ImageDraw, ImageFont

RANDOM = np.random.default_rng(0)


def save(path, graph, imports='"": 17', **shapes):
    """The weights are random. transformers.js 2 has an ONNX Runtime that reads nothing newer than these versions."""
    model = parser.parse_model(f"<ir_version: 8, opset_import: [{imports}]> {graph}")
    weights = (numpy_helper.from_array(RANDOM.standard_normal(shape, "f"), name) for name, shape in shapes.items())
    model.graph.initializer.extend(weights)
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path)


def refused(folder):
    """Models that only ONNX Runtime runs, and others for when it may."""
    from onnxruntime import InferenceSession, SessionOptions

    save(folder / "text.onnx", "text (string[n] x) => (string[m] y) { y = Concat<axis = 0>(x, x) }")
    scaler = "scaler (float[n] x) => (float[n] y) { y = ai.onnx.ml.Scaler<offset = [-1.0], scale = [1.0]>(x) }"
    save(folder / "scaler.onnx", scaler, '"": 17, "ai.onnx.ml": 1')
    custom = "custom (float[n] x) => (float[n] y) { y = com.example.Unheard(x) }"
    save(folder / "custom.onnx", custom, '"": 17, "com.example": 1')
    # With no rank declared, nothing is compiled before the first run.
    late = "late (float[] x) => (float[] y) <float one = {1}> { same = Identity(x) y = Add(same, one) }"
    save(folder / "late.onnx", late)
    options = SessionOptions()
    options.optimized_model_filepath = str(folder / "step.ort")
    options.log_severity_level = 3
    InferenceSession(folder / "late.onnx", options)
    save(
        folder / "scalar.onnx", "scalar (float[n] x, float by) => (float[n] y, float z) { y = Mul(x, by) z = Neg(by) }"
    )
    save(folder / "half.onnx", "half (float16[n] x) => (float16[n] y) { same = Identity(x) y = Neg(same) }")


def encoder(folder):
    """MiniLM's tokenizer before one narrow layer. It lacks token_type_ids, which some libraries feed regardless."""
    graph = """encoder (int64[batch, length] input_ids, int64[batch, length] attention_mask)
        => (float[batch, length, 16] last_hidden_state) <int64[1] last = {-1}> {
        embedded = Gather(table, input_ids)
        mask = Cast<to = 1>(attention_mask)
        column = Unsqueeze(mask, last)
        masked = Mul(embedded, column)
        mixed = MatMul(masked, w)
        last_hidden_state = LayerNormalization(mixed, scale, bias)
    }"""
    save(folder / "onnx/model.onnx", graph, table=(30522, 16), w=(16, 16), scale=(16,), bias=(16,))
    for file in ("config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"):
        (folder / file).symlink_to(speech.download(pretrained.MINILM, file))


def kokoro(folder):
    """Kokoro's tokenizer, inputs and output."""
    graph = """kokoro (int64[1, length] input_ids, float[1, 256] style, float[1] speed) => (float[1, samples] waveform)
        <int64[2] row = {1, -1}> {
        embedded = Gather(table, input_ids)
        styled = Mul(embedded, style)
        frames = MatMul(styled, w)
        paced = Div(frames, speed)
        sound = Tanh(paced)
        waveform = Reshape(sound, row)
    }"""
    save(folder / "onnx/model.onnx", graph, table=(178, 256), w=(256, 8))
    for file in ("config.json", "tokenizer.json", "tokenizer_config.json"):
        (folder / file).symlink_to(speech.download(speech.KOKORO, file))


def dependents(folder):
    encoder(folder / "encoder")
    kokoro(folder / "kokoro")
    isnet = """isnet (float[1, 3, 1024, 1024] input) => (float[1, 1, 1024, 1024] output) {
        mixed = Conv(input, w)
        output = Sigmoid(mixed)
    }"""
    save(folder / "isnet.onnx", isnet, w=(1, 3, 1, 1))
    silence = np.zeros(16000)
    samples = np.concatenate([speech.spoken_sentence(16000)[:24000], silence])
    (folder / "speech.json").write_text(json.dumps(samples.round(4).tolist()))
    image = Image.new("RGBA", (160, 64), "white")
    ImageDraw.Draw(image).text((12, 16), "Weft 2024", "black", ImageFont.load_default(26))
    image.save(folder / "text.png")


if __name__ == "__main__":
    write = {"refused": refused, "dependents": dependents}[sys.argv[1]]
    print(cached(f"js_{write.__name__}", write))

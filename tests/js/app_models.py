"""Writes a model's folder for transformers.js, with a job for it in job.json: python -m js.app_models NAME"""

import base64
import json
import sys

import numpy as np
import onnx
from models import pretrained, speech
from models.case import cached
from onnx import numpy_helper
from tokenizers import Tokenizer

from . import llama

WHISPER = "Xenova/whisper-tiny"
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"


def link(folder, repository, *files):
    for file in files:
        (folder / file).symlink_to(speech.download(repository, file))


def read_json(repository, file):
    return json.loads(speech.download(repository, file).read_text())


def minilm(folder, half):
    link(folder, pretrained.MINILM, "config.json", "tokenizer.json", "tokenizer_config.json")
    link(folder, pretrained.MINILM, "onnx/model.onnx", "onnx/model_quantized.onnx")
    (folder / "onnx/model_fp16.onnx").symlink_to(half / "model.onnx")
    return {"task": "embed", "sentences": pretrained.SENTENCES[:1]}


def write_llama(folder, config, weights):
    for suffix, real in (("q4", np.float32), ("q4f16", np.float16)):
        llama.export(config, weights, real, folder / f"onnx/model_{suffix}.onnx")
    settings = {"kv_cache_dtype": {"q4f16": "float16"}, "use_external_data_format": True}
    (folder / "config.json").write_text(json.dumps(config | {"transformers.js_config": settings}))


def tiny_llama(folder):
    """Random weights."""
    width, inner, vocabulary = 64, 96, 1003
    config = {"model_type": "llama", "hidden_size": width, "vocab_size": vocabulary, "num_hidden_layers": 2}
    config |= {"num_attention_heads": 4, "num_key_value_heads": 2, "rms_norm_eps": 1e-5, "rope_theta": 1e4}
    shapes = {f"self_attn.{part}_proj": (width if part in "qo" else width // 2, width) for part in "qkvo"}
    shapes |= {"mlp.gate_proj": (inner, width), "mlp.up_proj": (inner, width), "mlp.down_proj": (width, inner)}
    shapes |= dict.fromkeys(("input_layernorm", "post_attention_layernorm"), (width,))
    shapes = {f"layers.{layer}.{name}": shape for layer in range(2) for name, shape in shapes.items()}
    shapes |= {"embed_tokens": (vocabulary, width), "norm": (width,)}
    random = np.random.default_rng(0)
    weights = {
        f"model.{name}.weight": random.standard_normal(shape, "f") / 6 + (len(shape) == 1)
        for name, shape in shapes.items()
    }
    write_llama(folder, config, weights)
    return {"task": "generate", "prompt": [3, 141, 59, 26, 53], "length": 10}


def smollm(folder):
    from safetensors.torch import load_file

    weights = load_file(speech.download(SMOLLM, "model.safetensors"))
    write_llama(folder, read_json(SMOLLM, "config.json"), {name: w.float().numpy() for name, w in weights.items()})
    prompt = Tokenizer.from_file(str(speech.download(SMOLLM, "tokenizer.json"))).encode("A loom is a machine that")
    return {"task": "generate", "prompt": prompt.ids, "length": 8}


def whisper(folder):
    """The real weights, with a window of 3 seconds in place of 30, which a software GPU takes minutes for."""
    seconds = 3
    link(folder, WHISPER, "config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json")
    link(folder, WHISPER, "onnx/decoder_model_merged.onnx")
    window = {"chunk_length": seconds, "n_samples": 16000 * seconds, "nb_max_frames": 100 * seconds}
    (folder / "preprocessor_config.json").write_text(
        json.dumps(read_json(WHISPER, "preprocessor_config.json") | window)
    )
    encoder = onnx.load(speech.download(WHISPER, "onnx/encoder_model.onnx"))
    positions = next(weight for weight in encoder.graph.initializer if weight.name == "embed_positions.weight")
    positions.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(positions)[: 50 * seconds], positions.name))
    for attention in encoder.graph.output[1:]:
        for dim in attention.type.tensor_type.shape.dim[2:]:
            dim.dim_value = 50 * seconds
    onnx.save(encoder, folder / "onnx/encoder_model.onnx")
    samples = (speech.spoken_sentence(16000) * 32767).astype("<i2")
    return {"task": "transcribe", "samples": base64.b64encode(samples.tobytes()).decode()}


def resnet(folder, exported):
    """The real ResNet-50 on small images. They are not resized, since browsers and Node do that differently."""
    size = 64
    model = onnx.load(exported / "model.onnx")
    [image] = model.graph.input
    for node in model.graph.node:
        node.input[:] = ["pixel_values" if name == image.name else name for name in node.input]
    image.name = "pixel_values"
    for dim in image.type.tensor_type.shape.dim[2:]:
        dim.dim_value = size
    onnx.save(model, folder / "onnx/model.onnx")
    labels = {number: f"class {number}" for number in range(1000)}
    (folder / "config.json").write_text(json.dumps({"model_type": "resnet", "id2label": labels}))
    processor = {"image_processor_type": "ViTImageProcessor", "do_resize": False, "do_normalize": True}
    processor |= {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return {"task": "classify", "size": size}


# Each writer, then the cases that it reads. They are made first, since the cache has one lock.
MODELS = {
    "minilm": [minilm, pretrained.minilm_fp16],
    "resnet": [resnet, pretrained.resnet50],
    "smollm": [smollm],
    "tiny_llama": [tiny_llama],
    "whisper": [whisper],
}

if __name__ == "__main__":
    writer, *makers = MODELS[sys.argv[1]]
    sources = [make() for make in makers]

    def write(folder):
        (folder / "onnx").mkdir()
        (folder / "job.json").write_text(json.dumps(writer(folder, *sources)))

    print(cached(f"app_{sys.argv[1]}", write))

"""Cases made from published weights."""

import warnings
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from .case import F32_TOLERANCE, Tensors, cached, write_data_sets

MINILM = "Xenova/all-MiniLM-L6-v2"
SENTENCES = [
    "Rain is expected.",
    "A loom holds the warp threads taut while the shuttle carries the weft across them.",
    "The ferry leaves at dawn, unless the harbour master closes the port because of fog.",
    "To make the dough, stir the yeast into warm water and wait until it foams. Add the flour and the salt, knead "
    "for ten minutes, and leave the bowl under a damp cloth until its contents have doubled. Shape two loaves, "
    "let them rise once more, slash the tops, and bake them in a very hot oven until they sound hollow.",
]


def sentence_batches() -> list[Tensors]:
    """A short, a medium and a long sentence alone, then three in one padded batch."""
    tokenizer = Tokenizer.from_file(hf_hub_download(MINILM, "tokenizer.json"))
    tokenizer.no_truncation()
    tokenizer.enable_padding()
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    batches = map(tokenizer.encode_batch, (SENTENCES[:1], SENTENCES[1:2], SENTENCES[3:], SENTENCES[:3]))
    return [
        {name: np.array([getattr(row, field) for row in batch], np.int64) for name, field in fields.items()}
        for batch in batches
    ]


def minilm_file(file: str) -> Path:
    return Path(hf_hub_download(MINILM, f"onnx/{file}")).resolve()


def minilm() -> Path:
    def write(case: Path) -> None:
        (case / "model.onnx").symlink_to(minilm_file("model.onnx"))
        write_data_sets(case, case / "model.onnx", sentence_batches(), F32_TOLERANCE)

    return cached("minilm", write)


def to_float16(model: onnx.ModelProto) -> onnx.ModelProto:
    from onnxruntime.transformers.float16 import convert_float_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    model = convert_float_to_float16(model, keep_io_types=True)
    OnnxModel.graph_topological_sort(model.graph)  # The converter appends its casts at the end.
    return model


def minilm_fp16() -> Path:
    """Converted here, since mirrors lack model_fp16.onnx: f16 inside, f32 at the ends. Expects f32's outputs."""

    def write(case: Path) -> None:
        onnx.save(to_float16(onnx.load(minilm_file("model.onnx"))), case / "model.onnx")
        write_data_sets(case, minilm_file("model.onnx"), sentence_batches(), {"rtol": 1e-2, "atol": 5e-2})

    return cached("minilm_fp16", write)


def clouds(batch: int, height: int, width: int) -> np.ndarray:
    """Normalised RGB noise with a photograph's 1/f spectrum, which keeps a pretrained network in its usual range."""
    noise = np.random.default_rng(batch).standard_normal((batch, 3, height, width))
    frequency = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width))
    frequency[0, 0] = np.inf
    images = np.fft.irfft2(np.fft.rfft2(noise) / frequency, (height, width))
    return (images / images.std()).astype(np.float32)


def resnet50() -> Path:
    def write(case: Path) -> None:
        import timm
        import torch

        model = timm.create_model("resnet50.a1_in1k", pretrained=True).eval()
        runs = [{"image": clouds(batch, 224, 224)} for batch in (1, 2)]
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                model,
                (torch.from_numpy(runs[0]["image"]),),
                case / "model.onnx",
                input_names=["image"],
                output_names=["logits"],
                dynamic_axes={"image": {0: "batch"}, "logits": {0: "batch"}},
                opset_version=17,
                dynamo=False,
            )
        write_data_sets(case, case / "model.onnx", runs, F32_TOLERANCE)

    return cached("resnet50", write)

"""Exports language models at their real sizes, with random weights, by onnxruntime-genai's model builder."""

import importlib
import sys
import tempfile
from pathlib import Path
from typing import Any

Json = dict[str, Any]
BUILDER = "onnxruntime_genai/models"
QWEN3_5_ROTATION = {"rope_type": "default", "rope_theta": 1e7, "partial_rotary_factor": 0.25}
QWEN3_5_ROTATION |= {"mrope_section": [11, 11, 10], "mrope_interleaved": True}


def sizes(layers: int, vocabulary: int, **others: Any) -> Json:
    return {"num_hidden_layers": layers, "vocab_size": vocabulary, "max_position_embeddings": 8192} | others


def widths(hidden: int, inner: int, heads: int, key_heads: int) -> Json:
    names = ("hidden_size", "intermediate_size", "num_attention_heads", "num_key_value_heads")
    return dict(zip(names, (hidden, inner, heads, key_heads), strict=True))


def attending(layers: int, *which: int) -> list[str]:
    return ["full_attention" if layer in which else "conv" for layer in range(layers)]


# The class in transformers, and how its settings differ from the defaults. The mixtures are cut to a few layers.
MODELS = {
    "qwen3_0.6b-builder": (
        "Qwen3ForCausalLM",
        sizes(28, 151936, head_dim=128, tie_word_embeddings=True, max_position_embeddings=40960)
        | widths(1024, 3072, 16, 8),
    ),
    "lfm2_700m-builder": (
        "Lfm2ForCausalLM",
        sizes(16, 65536, layer_types=attending(16, 2, 5, 8, 10, 12, 14)) | widths(1536, 10240, 24, 8),
    ),
    "qwen3.5_0.8b-builder": (
        "Qwen3_5ForConditionalGeneration",
        sizes(24, 248320, head_dim=256, linear_num_value_heads=16, rope_parameters=QWEN3_5_ROTATION)
        | widths(1024, 3584, 8, 2),
    ),
    "lfm2_moe-builder": ("Lfm2MoeForCausalLM", sizes(8, 65536, layer_types=attending(8, 2, 6), num_dense_layers=1)),
    "qwen3.5_moe-builder": (
        "Qwen3_5MoeForConditionalGeneration",
        sizes(4, 65536, num_experts=64, rope_parameters=QWEN3_5_ROTATION),
    ),
}


def save_checkpoint(name: str, folder: str) -> int:
    """Gives the size of a head, which the builder's graph leaves free."""
    import tokenizers
    import torch
    import transformers

    architecture, settings = MODELS[name]
    kind = getattr(transformers, architecture)
    settings = settings | {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    if "text_config" in kind.config_class.sub_configs:
        vision = {"depth": 1, "hidden_size": 64, "intermediate_size": 64, "num_heads": 2}
        settings = {"text_config": settings, "vision_config": vision}
    config = kind.config_class(**settings)
    torch.manual_seed(0)
    with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
        kind(config).half().save_pretrained(folder)
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"<pad>": 0, "<s>": 1, "</s>": 2}, "<pad>"))
    special = {"pad_token": "<pad>", "bos_token": "<s>", "eos_token": "</s>"}
    transformers.PreTrainedTokenizerFast(tokenizer_object=words, **special).save_pretrained(folder)
    text = config.get_text_config()
    return int(getattr(text, "head_dim", None) or text.hidden_size // text.num_attention_heads)


def export(name: str, folder: Path, packages: Path) -> int:
    """Writes model.onnx in q4f16, as the builder does for WebGPU. Gives the size of a head."""
    sys.path.insert(0, str(packages / BUILDER))
    builder = importlib.import_module("builder")
    with tempfile.TemporaryDirectory() as source:
        head_size = save_checkpoint(name, source)
        arguments = (None, source, str(folder), "int4", "webgpu", f"{source}/cache")
        options = ["prune_lm_head=true", "exclude_embeds=false", "hf_token=false"]
        builder.create_model(*arguments, **builder.parse_extra_options(*arguments, options))
    return head_size

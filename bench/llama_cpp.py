"""Times llama.cpp on a Q4_0 model with random weights, in the shape of one of the decoders."""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

from . import process
from .decoder_shapes import DecoderShape

Q4_BLOCK, Q4_BLOCK_BYTES = 32, 18


def write_gguf(shape: DecoderShape, path: Path, packages: Path) -> None:
    if path.exists():
        return
    sys.path.append(str(packages))
    import gguf

    writer = gguf.GGUFWriter(path, "qwen2")
    writer.add_block_count(shape.layers)
    writer.add_context_length(8192)
    writer.add_embedding_length(shape.width)
    writer.add_feed_forward_length(shape.inner)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.key_heads)
    writer.add_vocab_size(shape.vocabulary)
    writer.add_layer_norm_rms_eps(1e-6)
    writer.add_tokenizer_model("no_vocab")
    random = np.random.default_rng(0)

    def matrix(name: str, rows: int, depth: int) -> None:
        blocks = random.integers(0, 256, (rows, depth // Q4_BLOCK, Q4_BLOCK_BYTES), np.uint8)
        blocks[..., :2] = np.array([0.2 * depth**-0.5], np.float16).view(np.uint8)  # Each starts with its scale.
        writer.add_tensor(f"{name}.weight", blocks.reshape(rows, -1), raw_dtype=gguf.GGMLQuantizationType.Q4_0)

    def vector(name: str, size: int) -> None:
        writer.add_tensor(name, random.uniform(0.2, 0.8, size).astype(np.float32))

    for name in ("token_embd", "output"):
        matrix(name, shape.vocabulary, shape.width)
    vector("output_norm.weight", shape.width)
    for layer in (f"blk.{i}" for i in range(shape.layers)):
        for part, heads in (("q", shape.heads), ("k", shape.key_heads), ("v", shape.key_heads)):
            matrix(f"{layer}.attn_{part}", heads * shape.head_size, shape.width)
            vector(f"{layer}.attn_{part}.bias", heads * shape.head_size)
        matrix(f"{layer}.attn_output", shape.width, shape.width)
        matrix(f"{layer}.ffn_gate", shape.inner, shape.width)
        matrix(f"{layer}.ffn_up", shape.inner, shape.width)
        matrix(f"{layer}.ffn_down", shape.width, shape.inner)
        for norm in ("attn_norm", "ffn_norm"):
            vector(f"{layer}.{norm}.weight", shape.width)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def measure(
    llama_bench: Path, model: Path, prompts: list[int], steps: int, environment: dict[str, str]
) -> list[dict[str, Any]]:
    def milliseconds(*options: str) -> list[float]:
        command = [str(llama_bench), "-m", str(model), "-fa", "1", "-r", "5", "-o", "json", *options]
        tests = json.loads(process.run(command, environment, timeout=300).stdout)
        return [float(np.median(test["samples_ns"])) / 1e6 for test in tests]

    lengths = ",".join(map(str, prompts))
    try:
        prefills = milliseconds("-p", lengths, "-n", "0")
        decodes = milliseconds("-p", "0", "-n", str(steps), "-d", lengths)
    except process.RunFailed as failure:
        return [{"status": "FAILED", "failure": str(failure)}]
    return [
        {"prompt": prompt, "prefill_ms": prefill, "decode_ms": decode / steps}
        for prompt, prefill, decode in zip(prompts, prefills, decodes, strict=True)
    ]

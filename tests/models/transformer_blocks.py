"""Tiny random-weight transformers, exported with a mask and dynamic axes in each way that PyTorch spells them."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import nn
from torch.nn import functional

from .case import F32_TOLERANCE, Tensors, cached, write_data_sets

LAYERS, WIDTH, HEADS, INNER, VOCABULARY = 2, 64, 2, 96, 100


class Encoder(nn.Module):
    """BERT as transformers has it: a padding mask, GELU, and a layer norm after each residual sum."""

    def __init__(self, attention: str) -> None:
        import transformers

        super().__init__()
        config = transformers.BertConfig(
            vocab_size=VOCABULARY,
            hidden_size=WIDTH,
            num_hidden_layers=LAYERS,
            num_attention_heads=HEADS,
            intermediate_size=INNER,
            attn_implementation=attention,
        )
        self.bert = transformers.BertModel(config, add_pooling_layer=False)

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return self.bert(ids, mask, torch.zeros_like(ids))[0]


class RmsNorm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(WIDTH))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.weight * (x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6))


class DecoderLayer(nn.Module):
    def __init__(self, attention: str) -> None:
        super().__init__()
        self.attention = attention
        self.attention_norm, self.mlp_norm = RmsNorm(), RmsNorm()
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.gate, self.up, self.down = nn.Linear(WIDTH, INNER), nn.Linear(WIDTH, INNER), nn.Linear(INNER, WIDTH)

    def forward(self, x: torch.Tensor, visible: torch.Tensor) -> torch.Tensor:
        batch, length, _ = x.shape
        parts = self.qkv(self.attention_norm(x)).split(WIDTH, dim=-1)
        q, k, v = (part.view(batch, length, HEADS, WIDTH // HEADS).transpose(1, 2) for part in parts)
        if self.attention == "sdpa":
            mixed = functional.scaled_dot_product_attention(q, k, v, visible)
        else:
            scores = q @ k.transpose(2, 3) / (WIDTH // HEADS) ** 0.5
            mixed = scores.masked_fill(~visible, float("-inf")).softmax(-1) @ v
        x = x + self.out(mixed.transpose(1, 2).reshape(batch, length, WIDTH))
        normed = self.mlp_norm(x)
        return x + self.down(functional.silu(self.gate(normed)) * self.up(normed))


class Decoder(nn.Module):
    """The other habits: packed QKV, a boolean causal mask, SwiGLU, and an RMS norm before each branch."""

    def __init__(self, attention: str) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, WIDTH)
        self.layers = nn.ModuleList(DecoderLayer(attention) for _ in range(LAYERS))
        self.norm = RmsNorm()

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        position = torch.arange(ids.shape[1])
        visible = (position[:, None] >= position) & mask.bool()[:, None, None, :]
        x = self.embedding(ids)
        for layer in self.layers:
            x = layer(x, visible)
        return self.norm(x)


@dataclass(frozen=True)
class Export:
    model: str
    attention: str
    exporter: str
    opset: int

    def __str__(self) -> str:
        return f"{self.model}_{self.attention}_{self.exporter}_{self.opset}"


# The tracing exporter stops at opset 20, and dynamo starts at 18.
EXPORTS = [
    Export(model, attention, exporter, opset)
    for model in ("encoder", "decoder")
    for attention in ("eager", "sdpa")
    for exporter, opset in (("traced", 14), ("traced", 17), ("dynamo", 18), ("dynamo", 23))
]


def padded_batch(*lengths: int) -> Tensors:
    ids = np.random.default_rng(lengths).integers(0, VOCABULARY, (len(lengths), max(lengths)))
    return {"ids": ids, "mask": (np.arange(max(lengths)) < np.array(lengths)[:, None]).astype(np.int64)}


def random_model(export: Export) -> nn.Module:
    """The usual initial values leave biases at zero and attention flat, which would hide faults in both."""
    torch.manual_seed(0)
    model = {"encoder": Encoder, "decoder": Decoder}[export.model](export.attention).eval()
    for name, parameter in model.named_parameters():
        if parameter.dim() > 1:
            nn.init.normal_(parameter, 0, parameter.shape[1] ** -0.5)
        else:
            nn.init.normal_(parameter, 1 if name.endswith("weight") else 0, 0.2)
    return model


def write_model(export: Export, path: Path) -> None:
    example = {name: torch.from_numpy(array) for name, array in padded_batch(7, 4, 6).items()}
    axes = {0: "batch", 1: "length"}
    if export.exporter == "dynamo":
        options = {"dynamo": True, "dynamic_shapes": (axes, axes), "external_data": False, "verbose": False}
    else:
        options = {"dynamo": False, "dynamic_axes": dict.fromkeys([*example, "hidden"], axes)}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            random_model(export),
            tuple(example.values()),
            path,
            input_names=list(example),
            output_names=["hidden"],
            opset_version=export.opset,
            **options,
        )
    written = {opset.domain: opset.version for opset in onnx.load(path).opset_import}[""]
    assert written == export.opset, f"{export}: the exporter wrote opset {written}"


def exported(export: Export) -> Path:
    def write(case: Path) -> None:
        write_model(export, case / "model.onnx")
        runs = [padded_batch(16), padded_batch(37, 5, 20), padded_batch(1)]
        write_data_sets(case, case / "model.onnx", runs, F32_TOLERANCE)

    return cached(str(export), write)

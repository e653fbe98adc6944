"""Exports a Llama or Qwen2 decoder of transformers in the two styles that published ONNX files have."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import nn

from .architectures import randomise
from .decoder_shapes import SHAPES

BLOCK = 32
MICROSOFT = "com.microsoft"
PARTS = ("key", "value")


class PackedProduct(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, x: torch.Tensor, packed: torch.Tensor, scales: torch.Tensor, __: int, ___: int) -> torch.Tensor:
        codes = torch.stack([packed & 15, packed >> 4], -1).flatten(2).to(x.dtype)
        return x @ ((codes - 8) * scales.view(*packed.shape[:2], 1)).flatten(1).T

    @staticmethod
    def symbolic(graph: Any, x: Any, packed: Any, scales: Any, depth: int, columns: int) -> Any:
        attributes = {"K_i": depth, "N_i": columns, "bits_i": 4, "block_size_i": BLOCK}
        product = graph.op(f"{MICROSOFT}::MatMulNBits", x, packed, scales, **attributes)
        return product.setType(x.type().with_sizes([None, None, columns]))


class PackedLinear(nn.Module):
    """A linear layer rounded to 4 bits, in MatMulNBits' layout."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.in_features, self.out_features, self.bias = linear.in_features, linear.out_features, linear.bias
        blocks = linear.weight.detach().float().view(self.out_features, -1, BLOCK)
        scales = (blocks.abs().amax(-1, keepdim=True) / 7).to(linear.weight.dtype)
        codes = ((blocks / scales).round() + 8).to(torch.uint8)
        self.packed = nn.Buffer(codes[..., 0::2] | codes[..., 1::2] << 4)
        self.scales = nn.Buffer(scales.flatten())

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        sizes = self.in_features, self.out_features
        y: torch.Tensor = PackedProduct.apply(x, self.packed, self.scales, *sizes)  # type: ignore[no-untyped-call]
        return y if self.bias is None else y + self.bias


def pack_linear_layers(model: nn.Module) -> None:
    for parent in list(model.modules()):
        for name, child in parent.named_children():
            if isinstance(child, nn.Linear):
                setattr(parent, name, PackedLinear(child))


def cache_names(prefix: str, model: Any) -> list[str]:
    return [f"{prefix}.{layer}.{part}" for layer in range(model.config.num_hidden_layers) for part in PARTS]


def head_size(model: Any) -> int:
    size: int = model.model.layers[0].self_attn.head_dim
    return size


class WithFlatCache(nn.Module):
    def __init__(self, model: Any, all_logits: bool) -> None:
        super().__init__()
        self.model, self.kept = model, 0 if all_logits else 1

    def forward(self, ids: torch.Tensor, mask: torch.Tensor, positions: torch.Tensor, *past: torch.Tensor) -> Any:
        import transformers

        cache = transformers.DynamicCache(config=self.model.config)
        for layer, keys, values in zip(cache.layers, past[0::2], past[1::2], strict=True):
            layer.keys, layer.values, layer.is_initialized = keys, values, True
        logits = self.model(ids, mask, positions, cache, logits_to_keep=self.kept).logits
        return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))


def export_traced(model: Any, path: Path, all_logits: bool = True) -> None:
    """As PyTorch traces it: attention, norms and rotary spelled out, and a cache that grows by Concat."""
    past, present = cache_names("past_key_values", model), cache_names("present", model)
    with model.device:
        cache = [torch.zeros(2, model.config.num_key_value_heads, 5, head_size(model), dtype=model.dtype) for _ in past]
        example = (torch.ones(2, 3).long(), torch.ones(2, 8).long(), torch.arange(5, 8).repeat(2, 1), *cache)
    axes = {name: {0: "batch", 1: "tokens"} for name in ("input_ids", "position_ids")}
    axes |= {"attention_mask": {0: "batch", 1: "total"}, "logits": {0: "batch", 1: "kept"}}
    axes |= {name: {0: "batch", 2: "past"} for name in past} | {name: {0: "batch", 2: "total"} for name in present}
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            WithFlatCache(model, all_logits).eval(),
            example,
            str(path),
            input_names=["input_ids", "attention_mask", "position_ids", *past],
            output_names=["logits", *present],
            dynamic_axes=axes,
            opset_version=17,
            custom_opsets={MICROSOFT: 1},
            dynamo=False,
        )


class Builder:
    """Writes the graph that ONNX Runtime's model builder would: one fused operator for each norm and attention."""

    def __init__(self, model: Any, accuracy_level: int) -> None:
        self.model, self.config, self.accuracy_level = model, model.config, accuracy_level
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []

    def constant(self, array: np.ndarray) -> str:
        self.weights.append(numpy_helper.from_array(array, f"weight{len(self.weights)}"))
        name: str = self.weights[-1].name
        return name

    def weight(self, tensor: torch.Tensor) -> str:
        return self.constant(tensor.detach().cpu().numpy())

    def node(self, kind: str, *inputs: str, outputs: list[str] | None = None, **attributes: Any) -> str:
        name = f"{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, outputs or [name], name, **attributes))
        first: str = self.nodes[-1].output[0]
        return first

    def linear(self, x: str, layer: Any, outputs: list[str] | None = None) -> str:
        if isinstance(layer, PackedLinear):
            sizes = {"K": layer.in_features, "N": layer.out_features, "bits": 4, "block_size": BLOCK}
            sizes["accuracy_level"] = self.accuracy_level
            weights = self.weight(layer.packed), self.weight(layer.scales)
            y = self.node("MatMulNBits", x, *weights, outputs=outputs, domain=MICROSOFT, **sizes)
        else:
            y = self.node("MatMul", x, self.weight(layer.weight.T), outputs=outputs)
        return y if layer.bias is None else self.node("Add", y, self.weight(layer.bias))

    def norm(self, stream: str, branch: str | None, layer: Any) -> tuple[str, str]:
        """Gives the norm of stream + branch, and that sum."""
        gain, epsilon = self.weight(layer.weight), self.config.rms_norm_eps
        if branch is None:
            return self.node("SimplifiedLayerNormalization", stream, gain, epsilon=epsilon, stash_type=1), stream
        outputs = [f"normed{len(self.nodes)}", "", "", f"stream{len(self.nodes)}"]
        kind = "SkipSimplifiedLayerNormalization"
        return self.node(kind, stream, branch, gain, outputs=outputs, domain=MICROSOFT, epsilon=epsilon), outputs[3]

    def rotary_tables(self, positions: int) -> list[str]:
        angles = torch.outer(torch.arange(positions).double(), self.model.model.rotary_emb.inv_freq.double().cpu())
        return [self.weight(table.to(self.model.dtype)) for table in (angles.cos(), angles.sin())]

    def add_layers(self, all_logits: bool, positions: int) -> None:
        one = self.constant(np.array([1]))
        last = self.node("Sub", self.node("ReduceSum", "attention_mask", one), one)
        total = self.node("Gather", self.node("Shape", "attention_mask"), self.constant(np.array(1)))
        shared = [self.node("Cast", x, to=TensorProto.INT32) for x in (last, total)] + self.rotary_tables(positions)
        heads = {"num_heads": self.config.num_attention_heads, "kv_num_heads": self.config.num_key_value_heads}
        stream, branch = self.node("Gather", self.weight(self.model.model.embed_tokens.weight), "input_ids"), None
        for i, layer in enumerate(self.model.model.layers):
            attention, mlp = layer.self_attn, layer.mlp
            x, stream = self.norm(stream, branch, layer.input_layernorm)
            inputs = [self.linear(x, part) for part in (attention.q_proj, attention.k_proj, attention.v_proj)]
            inputs += [f"past_key_values.{i}.{part}" for part in PARTS] + shared
            outputs = [f"mixed{i}", *(f"present.{i}.{part}" for part in PARTS)]
            x = self.node("GroupQueryAttention", *inputs, outputs=outputs, domain=MICROSOFT, do_rotary=1, **heads)
            x, stream = self.norm(stream, self.linear(x, attention.o_proj), layer.post_attention_layernorm)
            gate, up = self.linear(x, mlp.gate_proj), self.linear(x, mlp.up_proj)
            branch = self.linear(
                self.node("Mul", self.node("Mul", gate, self.node("Sigmoid", gate)), up), mlp.down_proj
            )
        x, _ = self.norm(stream, branch, self.model.model.norm)
        if not all_logits:
            x = self.node("Slice", x, self.constant(np.array([-1])), self.constant(np.array([2**31 - 1])), one)
        self.linear(x, self.model.lm_head, outputs=["logits"])


def export_built(
    model: Any, path: Path, all_logits: bool = True, positions: int = 4096, accuracy_level: int = 0
) -> None:
    builder = Builder(model, accuracy_level)
    builder.add_layers(all_logits, positions)
    real = TensorProto.FLOAT16 if model.dtype == torch.float16 else TensorProto.FLOAT
    declare = helper.make_tensor_value_info

    def caches(prefix: str, length: str) -> list[onnx.ValueInfoProto]:
        shape = ["batch", model.config.num_key_value_heads, length, head_size(model)]
        return [declare(name, real, shape) for name in cache_names(prefix, model)]

    inputs = [declare("input_ids", TensorProto.INT64, ["batch", "tokens"])]
    inputs += [declare("attention_mask", TensorProto.INT64, ["batch", "total"]), *caches("past_key_values", "past")]
    outputs = [declare("logits", real, ["batch", "kept", model.config.vocab_size]), *caches("present", "total")]
    graph = helper.make_graph(builder.nodes, "decoder", inputs, outputs, builder.weights)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid(MICROSOFT, 1)]
    written = helper.make_model(graph, opset_imports=opsets, ir_version=8)
    path.with_name(f"{path.name}_data").unlink(missing_ok=True)  # onnx would append to it.
    onnx.save(written, path, save_as_external_data=True, location=f"{path.name}_data")


def random_qwen2(shape: str, dtype: torch.dtype, attention: str = "eager") -> Any:
    """With 4-bit linear layers, and weights large enough for every layer to show in the logits."""
    import transformers

    layers, width, heads, key_heads, inner, vocabulary = SHAPES[shape]
    config = transformers.Qwen2Config(
        num_hidden_layers=layers,
        hidden_size=width,
        num_attention_heads=heads,
        num_key_value_heads=key_heads,
        intermediate_size=inner,
        vocab_size=vocabulary,
        attn_implementation=attention,
    )
    torch.manual_seed(0)
    with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
        model = transformers.Qwen2ForCausalLM(config).eval()
    randomise(model)
    for parameter in model.parameters():  # Unlike model.to(), this leaves the rotary frequencies in f32.
        parameter.data = parameter.data.to(dtype)
    pack_linear_layers(model)
    return model

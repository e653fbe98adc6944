"""Writes a Llama with 4-bit weights, laid out as the published exports for transformers.js are."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

BLOCK = 32
POSITIONS = 128


def quantize(weight):
    """Symmetric blocks: the element of largest magnitude becomes -8."""
    blocks = weight.reshape(len(weight), -1, BLOCK)
    scales = np.take_along_axis(blocks, np.abs(blocks).argmax(-1, keepdims=True), -1) / -8
    codes = (np.round(blocks / np.where(scales == 0, 1, scales)) + 8).clip(0, 15).astype(np.uint8)
    return codes[..., 0::2] | codes[..., 1::2] << 4, scales.ravel()


class Builder:
    def __init__(self, config, weights, real):
        self.config, self.weights, self.real = config, weights, real
        self.nodes, self.initializers = [], []

    def constant(self, array):
        name = f"constant{len(self.initializers)}"
        self.initializers.append(
            numpy_helper.from_array(array.astype(self.real) if array.dtype.kind == "f" else array, name)
        )
        return name

    def node(self, kind, *inputs, outputs=None, **attributes):
        outputs = outputs or [f"value{len(self.nodes)}"]
        domain, _, kind = kind.rpartition(".")
        self.nodes.append(helper.make_node(kind, inputs, outputs, domain=domain, **attributes))
        return outputs[0]

    def linear(self, x, name):
        weight = self.weights[f"{name}.weight"]
        sizes = {"N": weight.shape[0], "K": weight.shape[1], "bits": 4, "block_size": BLOCK}
        return self.node("com.microsoft.MatMulNBits", x, *map(self.constant, quantize(weight)), **sizes)

    def norm(self, x, name):
        gain = self.constant(self.weights[f"{name}.weight"])
        return self.node("SimplifiedLayerNormalization", x, gain, axis=-1, epsilon=self.config["rms_norm_eps"])

    def layer(self, x, number, attention_inputs):
        name = f"model.layers.{number}"
        normed = self.norm(x, f"{name}.input_layernorm")
        mixed = self.node(
            "com.microsoft.GroupQueryAttention",
            *(self.linear(normed, f"{name}.self_attn.{part}_proj") for part in "qkv"),
            *cache_names("past_key_values", number),
            *attention_inputs,
            outputs=[f"mixed{number}", *cache_names("present", number)],
            num_heads=self.config["num_attention_heads"],
            kv_num_heads=self.config["num_key_value_heads"],
            do_rotary=1,
        )
        x = self.node("Add", x, self.linear(mixed, f"{name}.self_attn.o_proj"))
        normed = self.norm(x, f"{name}.post_attention_layernorm")
        gate, up = (self.linear(normed, f"{name}.mlp.{part}_proj") for part in ("gate", "up"))
        hidden = self.node("Mul", self.node("Mul", gate, self.node("Sigmoid", gate)), up)
        return self.node("Add", x, self.linear(hidden, f"{name}.mlp.down_proj"))


def cache_names(prefix, layer):
    return [f"{prefix}.{layer}.{part}" for part in ("key", "value")]


def export(config, weights, real, path):
    """`config` and `weights` are as in a checkpoint with tied embeddings. The weights go in a file beside `path`."""
    builder = Builder(config, weights, real)
    node, constant = builder.node, builder.constant
    layers = range(config["num_hidden_layers"])
    head = config["hidden_size"] // config["num_attention_heads"]

    one = constant(np.array([1]))
    last = node("Cast", node("Sub", node("ReduceSum", "attention_mask", one), one), to=TensorProto.INT32)
    total = node("Cast", node("Gather", node("Shape", "attention_mask"), constant(np.array(1))), to=TensorProto.INT32)
    angles = np.outer(np.arange(POSITIONS), float(config["rope_theta"]) ** (-np.arange(0, head, 2) / head))
    attention_inputs = [last, total, constant(np.cos(angles)), constant(np.sin(angles))]

    x = node("Gather", constant(weights["model.embed_tokens.weight"]), "input_ids")
    for number in layers:
        x = builder.layer(x, number, attention_inputs)
    logits = builder.linear(builder.norm(x, "model.norm"), "model.embed_tokens")
    node("Cast", logits, outputs=["logits"], to=TensorProto.FLOAT)

    declare = helper.make_tensor_value_info

    def caches(prefix, length):
        shape = ["batch_size", config["num_key_value_heads"], length, head]
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(real))
        return [declare(name, kind, shape) for number in layers for name in cache_names(prefix, number)]

    inputs = [
        declare("input_ids", TensorProto.INT64, ["batch_size", "sequence_length"]),
        declare("attention_mask", TensorProto.INT64, ["batch_size", "total_sequence_length"]),
        *caches("past_key_values", "past_sequence_length"),
    ]
    outputs = [
        declare("logits", TensorProto.FLOAT, ["batch_size", "sequence_length", config["vocab_size"]]),
        *caches("present", "total_sequence_length"),
    ]
    graph = helper.make_graph(builder.nodes, "llama", inputs, outputs, builder.initializers)
    opsets = [helper.make_opsetid("", 14), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
    onnx.save(model, path, save_as_external_data=True, location=f"{path.name}_data")

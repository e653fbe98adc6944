"""What ONNX's own tests leave out: com.microsoft operators, old opsets, and rare shapes and attributes."""

import numpy as np
import pytest
from weft_cli import mostly_native

from .single_node import Fixed, assert_cases_pass, int32, integers, node, reals, scales


def microsoft(op_type, *inputs, **attributes):
    return node(f"com.microsoft.{op_type}", *inputs, **attributes)


def einsum(equation, *shapes):
    return node("Einsum", *(reals(*shape) for shape in shapes), equation=equation)


def quantized(*shape):
    return integers(*shape), scales(), integers(low=100, high=150)


def grouped_attention(lengths, fresh, past, total, *more, packed=False, outputs="y k v", **attributes):
    batch = len(lengths)
    qkv = [reals(batch, fresh, 128), None, None] if packed else [reals(batch, fresh, width) for width in (64, 32, 32)]
    shape = (batch, 2, past, 16)
    caches = [integers(*shape).view(np.int8) if "k_quant_type" in attributes else reals(*shape) for _ in range(2)]
    inputs = [*qkv, *caches, int32(lengths) - 1, int32(total), *more]
    return microsoft("GroupQueryAttention", *inputs, outputs=outputs, num_heads=4, kv_num_heads=2, **attributes)


def nbits(bits, zeros, blocks=None):
    packed = [Fixed(integers(5, 3, 2 * bits)), Fixed(scales(15)), zeros and Fixed(zeros[0]), blocks, reals(5)]
    return microsoft("MatMulNBits", reals(2, 3, 40), *packed, K=40, N=5, bits=bits, block_size=16)


def linear_attention(tokens, heads=(2, 2, 2), decay_size=1, past=True, dtype=np.float32, **attributes):
    """`heads` are those of the query, the key and the value."""
    query, key, value = (reals(2, tokens, count * size) / 2 for count, size in zip(heads, (8, 8, 6), strict=True))
    rule = attributes.get("update_rule", "gated_delta")
    decay = reals(2, tokens, heads[2] * decay_size, low=-0.3, high=0) if "gated" in rule else None
    beta = reals(2, tokens, heads[2], low=0) if "delta" in rule else None
    inputs = [query, key, value, reals(2, heads[2], 8, 6) if past else None, decay, beta]
    inputs = [None if x is None else x.astype(dtype) for x in inputs]
    return microsoft(
        "LinearAttention", *inputs, outputs="y state", q_num_heads=heads[0], kv_num_heads=heads[2], **attributes
    )


def delta_net(*tokens, packed=False, decay=(4,), more=(), **attributes):
    """Two heads of queries and keys serve four of values, in a batch of two."""
    qkv = [reals(*tokens, 56), None, None] if packed else [reals(*tokens, *head) for head in ((2, 8), (2, 8), (4, 6))]
    gates = reals(*tokens, *decay, high=0), reals(*tokens, 4, low=0)
    inputs = [*qkv, None, *gates, reals(2, 4, 6, 8), *more]
    return microsoft("GatedDeltaNet", *inputs, outputs="y state", qk_l2_norm=1, **attributes)


def experts(bits, blocks=(), zeros=(), tokens=3, **attributes):
    layers = [
        Fixed(value)
        for rows in (64, 32)
        for value in (integers(4, rows, 4 * bits), scales(4, rows, *blocks) / 2**bits * 16, reals(4, rows))
    ]
    swiglu = {"activation_type": "swiglu", "swiglu_fusion": 1, "activation_alpha": 1.7, "swiglu_limit": 1.0}
    inputs = [reals(tokens, 32), reals(tokens, 4), *layers, None, None, None, *zeros]
    return microsoft("QMoE", *inputs, k=2, expert_weight_bits=bits, **swiglu, **attributes)


X = reals(2, 3, 8)
IMAGE = reals(2, 4, 3, 5)
TABLES = reals(12, 8), reals(12, 8)
PROJECTION = X, reals(8, 24), reals(24)
QKV = X, reals(2, 5, 8), reals(2, 5, 8)
HEADS = reals(2, 4, 3, 8), *reals(2, 2, 2, 6, 8)
WIDE = np.array([-1e30, -200, -20, -0.3, -1e-4, 0, 1e-6, 0.05, 0.9, 15, 80, 1e30], np.float32)

ELEMENTWISE = {
    **{f"{op} of extremes": node(op, WIDE) for op in ("Asinh", "Atan", "Elu", "Erf", "Mish", "Softplus", "Tanh")},
    **{f"{op} at its bounds": node(op, np.linspace(-1, 1, 9, dtype=np.float32)) for op in ("Acos", "Asin", "Atanh")},
    **{f"{op} of large angles": node(op, reals(64, low=-1e5, high=1e5)) for op in ("Cos", "Sin")},
    "Pow of negative bases": node("Pow", np.float32([[-2], [-0.5], [0], [3]]), np.float32([-3, -2, 0, 0.5, 1, 2, 5])),
    "Mod of mixed signs": node("Mod", integers(9, low=-99, dtype=np.int64), np.int64([[7], [-7]])),
    "Resize to a rounded length": node(
        "Resize",
        IMAGE,
        None,
        np.float32([1, 1, 0.7, 1.5]),
        opset=18,
        mode="linear",
        coordinate_transformation_mode="align_corners",
    ),
    "GatedAdd": microsoft("GatedAdd", X, -X / 3, reals(2, 3, 1)),
    "Affine": node("Affine", X, opset=7, alpha=2.0, beta=0.5),
    "Scale": node("Scale", X, opset=7, scale=3.0),
    "ImageScaler": node("ImageScaler", IMAGE, opset=7, scale=0.5, bias=[1.0, 2.0, 3.0, 4.0]),
    **{op: node(op, X, opset=7, alpha=2.0, beta=0.5) for op in ("ParametricSoftplus", "ScaledTanh")},
    "Crop by borders": node("Crop", IMAGE, opset=7, border=[2, 1, 1, 0]),
    "Crop to a size": node("Crop", IMAGE, opset=7, border=[1, 0, 0, 0], scale=[2, 3]),
    "DynamicSlice": node("DynamicSlice", IMAGE, np.int64([1, -3]), np.int64([3, 99]), np.int64([1, 3]), opset=9),
    "Resize with a region that it does not use": node("Resize", IMAGE, reals(8), np.float32([1, 1, 2, 2])),
    "Dropout with a ratio that it does not use": node("Dropout", X, np.float32(0.5)),
    "Clip by attribute": node("Clip", X, opset=10, max=0.5),
    "BiasGelu": microsoft("BiasGelu", X, reals(8)),
    "FastGelu": microsoft("FastGelu", X, reals(8)),
    "QuickGelu": microsoft("QuickGelu", X, alpha=1.5),
}
REDUCTIONS = {
    "Hardmax over trailing axes": node("Hardmax", IMAGE, opset=11, axis=2),
    "LogSoftmax over trailing axes": node("LogSoftmax", IMAGE, opset=11),
    "ReduceL2 by attribute": node("ReduceL2", IMAGE, opset=13, axes=[0, -1], keepdims=0),
    "ArgMax of ties": node("ArgMax", integers(5, 300, high=9, dtype=np.int32), axis=1, select_last_index=1),
    "CumSum of a long row": node("CumSum", reals(2, 3000), np.int64(1), reverse=1, exclusive=1),
    "LayerNormalization in float16": node("LayerNormalization", (300 * X).astype(np.float16), np.ones(8, np.float16)),
    "SimplifiedLayerNormalization": node("SimplifiedLayerNormalization", X, reals(8), epsilon=0.1),
    "GatedRMSNorm": microsoft("GatedRMSNorm", X, reals(4), reals(2, 3, 8)),
    "GatedRMSNorm with a sigmoid": microsoft("GatedRMSNorm", X, reals(4), reals(2, 3, 8), activation="sigmoid"),
    "LayerNormalization to its scale's type": node("LayerNormalization", X.astype(np.float16), *reals(2, 8), opset=14),
    "BatchNormalization of a vector": node("BatchNormalization", reals(5), *reals(4, 1, low=0.1)),
    **{
        f"MeanVarianceNormalization {across} {normalize}": node(
            "MeanVarianceNormalization", IMAGE, opset=7, across_channels=across, normalize_variance=normalize
        )
        for across, normalize in ((0, 1), (1, 1), (0, 0))
    },
    **{
        f"{op} {more} of a smaller input": node(op, IMAGE, kernel_shape=[5, 2], strides=[3, 2], **more)
        for op, more in (
            ("MaxPool", {"outputs": "y indices"}),
            ("LpPool", {}),
            ("AveragePool", {}),
            ("AveragePool", {"count_include_pad": 1, "pads": [1, 0, 0, 1]}),
            ("AveragePool", {"opset": 11}),
            ("AveragePool", {"opset": 11, "count_include_pad": 1, "pads": [1, 0, 0, 1]}),
        )
    },
    "MaxUnpool to a given shape": node(
        "MaxUnpool",
        reals(1, 2, 1, 2),
        np.int64([[[[6, 3]], [[20, 23]]]]),
        np.int64([1, 2, 3, 5]),
        kernel_shape=[2, 2],
        strides=[2, 2],
    ),
    "SkipLayerNormalization": microsoft("SkipLayerNormalization", X, -X / 3, *reals(3, 8), outputs="y _ _ sum"),
    "EmbedLayerNormalization": microsoft(
        "EmbedLayerNormalization",
        *(integers(2, 3, high=rows, dtype=np.int32) for rows in (9, 2)),
        *(reals(rows, 8) for rows in (9, 4, 2)),
        *reals(2, 8),
        int32([[1, 1, 1], [1, 0, 0]]),
        outputs="y lengths sum",
    ),
}
MATRICES = {
    "MatMul of vectors": node("MatMul", reals(8), reals(2, 8, 3)),
    "FusedMatMul": microsoft("FusedMatMul", X, reals(5, 2, 8), transB=1, transBatchB=1, alpha=0.5),
    "FusedGemm": microsoft("FusedGemm", X[0], reals(8, 5), reals(5), activation="LeakyRelu", activation_alpha=0.3),
    **{
        f"FusedConv with {name}": microsoft("FusedConv", IMAGE, reals(3, 4, 2, 2), reals(3), activation=name, **more)
        for name, more in (
            ("Relu", {}),
            ("Clip", {"activation_params": [-0.5, 1.0]}),
            ("HardSigmoid", {"activation_params": [0.3, 0.4]}),
        )
    },
    **{
        f"FusedGemm with {name}": microsoft(
            "FusedGemm", X[0], reals(8, 5), activation=name, **{f"activation_{key}": 0.7 for key in parameters}
        )
        for name, *parameters in (
            ("Elu", "alpha"),
            ("Selu", "alpha", "gamma"),
            ("Softplus",),
            ("Softsign",),
            ("ThresholdedRelu", "alpha"),
            ("ScaledTanh", "alpha", "beta"),
            ("ParametricSoftplus", "alpha", "beta"),
        )
    },
    **{
        f"ConvTranspose by {kernel} with {more}": node("ConvTranspose", IMAGE, reals(4, 3, *kernel), group=2, **more)
        for kernel, more in (
            ((3, 3), {"strides": [2, 2], "pads": [1, 1, 1, 1], "output_padding": [1, 1]}),
            ((7, 2), {"strides": [3, 4], "pads": [5, 0, 2, 1]}),
            ((3, 5), {"strides": [1, 2], "dilations": [2, 1], "pads": [3, 4, 0, 0]}),
            ((3, 2), {"strides": [2, 3], "dilations": [2, 2], "pads": [1, 0, 2, 1]}),
        )
    },
    "Det with pivoting": node("Det", reals(3, 6, 6)),
    "Einsum of three": einsum("ab,bc,cd", (2, 3), (3, 4), (4, 5)),
    "Einsum of heads": einsum("bqhd,bkhd->bhqk", (2, 3, 4, 5), (2, 6, 4, 5)),
    "Einsum with broadcasting": einsum("...ij,...j->i...", (2, 1, 3, 4), (1, 5, 4)),
    "Einsum outer product": einsum("ia,j->ji", (2, 3), (4,)),
    "Einsum trace": einsum("ii", (3, 3)),
}
ATTENTION = {
    "Attention by lengths": microsoft("Attention", *PROJECTION, int32([3, 2]), num_heads=2),
    "Attention by ends and starts": microsoft("Attention", *PROJECTION, int32([3, 2, 1, 0]), num_heads=2, scale=0.3),
    "Attention with a past": microsoft(
        "Attention", *PROJECTION, None, reals(2, 2, 2, 4, 4), outputs="y present", num_heads=2, unidirectional=1
    ),
    "Attention of uneven widths": microsoft("Attention", *PROJECTION, num_heads=2, qkv_hidden_sizes=[6, 6, 12]),
    "MultiHeadAttention with a mask": microsoft(
        "MultiHeadAttention", *QKV, reals(24), int32([[1, 1, 0, 1, 0], [1] * 5]), num_heads=2
    ),
    **{
        f"MultiHeadAttention of {count} causal queries and more keys": microsoft(
            "MultiHeadAttention", X[:, :count], *QKV[1:], num_heads=2, unidirectional=1
        )
        for count in (1, 3)
    },
    "standard Attention with a softcap and a hiding mask": node(
        "Attention", *HEADS, np.triu(np.full((3, 6), -np.inf, np.float32), 2), opset=23, softcap=2.0
    ),
    "standard Attention with a softcap before its bias": node(
        "Attention", *HEADS, reals(3, 6) * 4, opset=23, softcap=1.0
    ),
    **{
        f"standard Attention with a row hidden by {mask.dtype}": node("Attention", *HEADS, mask, opset=23)
        for mask in (np.tri(3, 6, -1, bool), np.where(np.tri(3, 6, -1), 0, -np.inf).astype(np.float32))
    },
    "standard Attention over an outside cache": node(
        "Attention", *HEADS, None, None, None, np.int64([4, 6]), opset=24, is_causal=1
    ),
    "MultiHeadAttention over a cache": microsoft(
        "MultiHeadAttention", X, *reals(2, 2, 2, 5, 4), reals(24), num_heads=2
    ),
    "MultiHeadAttention with a past": microsoft(
        "MultiHeadAttention",
        X,
        -X,
        X,
        *[None] * 3,
        *reals(2, 2, 2, 4, 4),
        outputs="y k v",
        num_heads=2,
        unidirectional=1,
    ),
    "GroupQueryAttention packed": grouped_attention([7], 3, 4, 7, *TABLES, packed=True, do_rotary=1, softcap=0.5),
    "GroupQueryAttention ragged": grouped_attention([6, 3], 1, 5, 6, *TABLES, do_rotary=1, rotary_interleaved=1),
    "GroupQueryAttention with spare room": grouped_attention([4], 1, 8, 4),
    "GroupQueryAttention in a window": grouped_attention([6], 6, 0, 6, local_window_size=2),
    "GroupQueryAttention of a prompt with positions": grouped_attention(
        [4, 4], 4, 0, 4, *TABLES, np.int64([[1, 1, 0, 1], [5, 2, 3, 4]]), do_rotary=1
    ),
    "GroupQueryAttention with tables that it does not use": grouped_attention([5], 1, 4, 5, *TABLES),
    "GroupQueryAttention of padded chunks": grouped_attention(
        [7, 4], 3, 9, 9, *TABLES, *[None] * 7, int32([3, 3]), do_rotary=1
    ),
    **{
        f"GroupQueryAttention of {fresh} in a sliding cache at {total}": grouped_attention(
            [total],
            fresh,
            4,
            total,
            *TABLES,
            None,
            reals(1, 1, fresh, total),
            do_rotary=1,
            local_window_size=3,
            sliding_window_cache=1,
        )
        for fresh, total in ((1, 4), (1, 6), (3, 10), (6, 6))
    },
    "GroupQueryAttention of another layer's keys": microsoft(
        "GroupQueryAttention",
        reals(1, 3, 64),
        *reals(2, 1, 0, 32),
        *reals(2, 1, 2, 6, 16),
        int32([5]),
        int32(6),
        *TABLES,
        outputs="y k v",
        num_heads=4,
        kv_num_heads=2,
        do_rotary=1,
    ),
    "GroupQueryAttention with sinks": grouped_attention([5], 2, 3, 5, None, None, None, reals(1, 1, 2, 5), reals(4)),
    **{
        f"GroupQueryAttention with scores {stage}": grouped_attention([6], 2, 4, 6, outputs="y k v s", qk_output=stage)
        for stage in (1, 2)
    },
    **{
        f"GroupQueryAttention with bytes {kind}": grouped_attention(
            [6],
            2,
            4,
            6,
            *[None] * 5,
            *scales(2, *shape) / 4,
            k_quant_type=kind,
            v_quant_type=kind,
            kv_cache_bit_width=8,
        )
        for kind, shape in (("PER_TENSOR", [1]), ("PER_CHANNEL", [1, 2, 1, 16]))
    },
    "MultiHeadAttention in a beam search": microsoft(
        "MultiHeadAttention",
        *reals(3, 4, 1, 8),
        *[None] * 3,
        *reals(2, 4, 2, 6, 4),
        int32([3]),
        integers(2, 2, 6, high=2, dtype=np.int32),
        outputs="y k v",
        num_heads=2,
    ),
    "RotaryEmbedding from an offset": microsoft("RotaryEmbedding", reals(2, 3, 32), np.int64([4]), *TABLES),
    "RotaryEmbedding in part": microsoft(
        "RotaryEmbedding", reals(1, 2, 3, 20), np.int64([[4, 0, 9]]), *TABLES, rotary_embedding_dim=16, num_heads=2
    ),
    **{
        f"MRotaryEmbedding in layout {layout}": microsoft(
            "MRotaryEmbedding",
            reals(2, 3, 32),
            integers(3, 2, 3, high=12, dtype=np.int64),
            *TABLES,
            mrope_section=[4, 3, 1],
            mrope_layout=layout,
            num_heads=2,
        )
        for layout in (0, 1)
    },
}
STATES = {
    "LinearAttention of one token": linear_attention(1, heads=(2, 2, 4)),
    "LinearAttention of many tokens": linear_attention(150, heads=(2, 2, 4)),
    "LinearAttention in float16": linear_attention(1, dtype=np.float16),
    "LinearAttention with a decay for each key element": linear_attention(70, decay_size=8, update_rule="gated"),
    "LinearAttention from nothing": linear_attention(5, heads=(4, 2, 2), past=False, update_rule="linear", scale=0.7),
    "LinearAttention with resets": microsoft(
        "LinearAttention",
        *reals(3, 1, 6, 8) / 2,
        reals(1, 1, 8, 8),
        np.float32([[[-0.1], [-np.inf], [-0.2], [-1e30], [0], [-0.3]]]),
        reals(1, 6, 1, low=0),
        outputs="y state",
        q_num_heads=1,
        kv_num_heads=1,
    ),
    "GatedDeltaNet": delta_net(2, 5, gate_activation="softplus", beta_activation="sigmoid", more=reals(2, 4)),
    "GatedDeltaNet of packed tokens": delta_net(
        6, packed=True, decay=(4, 8), gate_activation="kda", more=(reals(4), reals(32))
    ),
    "CausalConvWithState with channels last": microsoft(
        "CausalConvWithState", X, reals(8, 1, 3), None, reals(2, 2, 8), outputs="y state", channels_last=1
    ),
    "LinearAttentionGate": microsoft("LinearAttentionGate", X, reals(8), reals(8), -X, outputs="decay beta"),
    "CausalConvWithState": microsoft(
        "CausalConvWithState",
        reals(2, 3, 1),
        reals(3, 1, 4),
        reals(3),
        reals(2, 3, 3),
        outputs="y state",
        activation="silu",
    ),
    "CausalConvWithState from nothing": microsoft(
        "CausalConvWithState", X, reals(3, 1, 3), outputs="y state", dilation=2
    ),
}
QUANTIZATION = {
    "MatMulInteger by column": node("MatMulInteger", integers(2, 3, 9), integers(9, 5), integers(), integers(5)),
    "DynamicQuantizeLinear of zeros": node("DynamicQuantizeLinear", 0 * X, outputs="y scale zero"),
    "DynamicQuantizeMatMul": microsoft("DynamicQuantizeMatMul", X, integers(8, 5), scales(5), integers(5), reals(5)),
    "MatMulIntegerToFloat": microsoft(
        "MatMulIntegerToFloat", integers(3, 8), integers(8, 5), scales(), scales(5), *integers(2)
    ),
    "QGemm": microsoft("QGemm", *quantized(3, 8), *quantized(5, 8), int32(range(5)), transB=1),
    **{op: microsoft(op, *quantized(3, 8), *quantized(8), *quantized()[1:]) for op in ("QLinearAdd", "QLinearMul")},
    **{
        op: microsoft(op, *quantized(2, 3, 4, 5), *quantized()[1:])
        for op in ("QLinearGlobalAveragePool", "QLinearLeakyRelu", "QLinearSigmoid")
    },
    "QLinearAveragePool": microsoft(
        "QLinearAveragePool",
        *quantized(2, 5, 4, 3),
        *quantized()[1:],
        kernel_shape=[3, 2],
        pads=[1, 0, 1, 1],
        channels_last=1,
    ),
    "QLinearSoftmax": microsoft(
        "QLinearSoftmax", *quantized(2, 3, 4), np.float32(1 / 256), np.uint8(0), axis=1, opset_=13
    ),
    "QLinearWhere": microsoft("QLinearWhere", X > 0, *quantized(3, 8), *quantized(8), *quantized()[1:]),
    "QAttention": microsoft(
        "QAttention",
        integers(2, 3, 8),
        integers(8, 24),
        reals(24),
        scales() / 9,
        scales(24) / 9,
        int32([3, 2]),
        integers(),
        integers(24),
        num_heads=2,
    ),
    "QEmbedLayerNormalization": microsoft(
        "QEmbedLayerNormalization",
        *(integers(2, 3, high=rows, dtype=np.int32) for rows in (9, 2)),
        *(integers(rows, 8) for rows in (9, 4, 2)),
        *integers(2, 8),
        int32([[1, 1, 1], [1, 0, 0]]),
        *scales(5),
        *integers(5),
        outputs="y lengths",
    ),
    "QLinearConcat": microsoft("QLinearConcat", *quantized()[1:], *quantized(2, 3), *quantized(2, 4), axis=1),
    "MatMulNBits of 2 bits": nbits(2, [integers(5)]),
    "MatMulNBits reordered": nbits(4, [reals(15, low=6, high=9)], Fixed(integers(40, high=3, dtype=np.int32))),
    "MatMulNBits of 8 bits": nbits(8, None),
    "MatMulNBits with real zero points": nbits(4, [reals(15, low=6, high=9)]),
    **{
        f"MatMulBnb4 {name}": microsoft(
            "MatMulBnb4", X, integers(20), scales(3) * 9, K=8, N=5, block_size=16, quant_type=kind
        )
        for kind, name in enumerate(("FP4", "NF4"))
    },
    "GatherBlockQuantized of bytes": microsoft(
        "GatherBlockQuantized", integers(6, 24), np.int64([[5, -2]]), scales(6, 3), integers(6, 2), block_size=16
    ),
    **{
        f"MoE with {activation}": microsoft(
            "MoE", X[0], reals(3, 4), reals(4, 6, 8), reals(4, 6), reals(4, 8, 6), k=2, activation_type=activation
        )
        for activation in ("relu", "gelu")
    },
    "QMoE by row": experts(8, normalize_routing_weights=1),
    "QMoE with router weights": experts(4, zeros=[None, None, None, reals(3, 4, low=0)], fc2_expert_weight_bits=4),
    "QMoE of a prompt": experts(4, (2,), tokens=77, block_size=16, normalize_routing_weights=1),
    "MoE of a prompt with a favourite and an idle expert": microsoft(
        "MoE", reals(90, 8), reals(90, 5) + np.float32([0, 9, -9, 0, 0]), reals(5, 6, 8), None, reals(5, 8, 6), k=2
    ),
    "QMoE by block": experts(
        4, (2,), [Fixed(integers(4, rows, 1)) for rows in (64, 32)], block_size=16, normalize_routing_weights=1
    ),
}


FAMILIES = {
    "elementwise": ELEMENTWISE,
    "reductions": REDUCTIONS,
    "matrices": MATRICES,
    "attention": ATTENTION,
    "states": STATES,
    "quantization": QUANTIZATION,
}


@mostly_native
@pytest.mark.parametrize("cases", FAMILIES.values(), ids=FAMILIES)
def test_results_match_ort(weft, cases, tmp_path):
    assert_cases_pass(weft, cases, tmp_path)

"""Mixtures that PyTorch traced as a loop over experts, against ORT on the CPU. The weights are random."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from weft_cli import mostly_native

from .case import F32_TOLERANCE, cached, read_data_sets, write_data_sets

EXPERTS, CHOICES, WIDTH, INNER = 5, 2, 64, 160
# A token, a few that each read their own experts, and a prompt that is sorted by expert.
SHAPES = [(1, 1), (1, 3), (2, 19)]

pytestmark = mostly_native


def mixture(has_bias, centers):
    import torch
    from torch import nn

    class Mixture(nn.Module):
        def __init__(self):
            super().__init__()
            self.router = nn.Linear(WIDTH, EXPERTS)
            sizes = ((WIDTH, INNER), (WIDTH, INNER), (INNER, WIDTH))
            self.experts = nn.ModuleList(
                nn.ModuleList(nn.Linear(*size, bias=has_bias) for size in sizes) for _ in range(EXPERTS)
            )

        def forward(self, x):
            rows = x.view(-1, x.shape[-1])
            shares, choices = self.router(rows).softmax(-1).topk(CHOICES)
            total = torch.zeros_like(rows)
            masks = nn.functional.one_hot(choices, EXPERTS).permute(2, 1, 0)
            for expert, (gate, up, down) in enumerate(self.experts):
                slot, token = torch.where(masks[expert])
                own = rows[None, token].reshape(-1, rows.shape[-1])
                own = own - own.sum(0) / 8 if centers else own
                total.index_add_(0, token, down(nn.functional.silu(gate(own)) * up(own)) * shares[token, slot, None])
            return total.view(x.shape)

    torch.manual_seed(0)
    return Mixture().eval(), torch.randn(2, 19, WIDTH)


def quantize(path):
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(onnx.load(path), block_size=32, is_symmetric=False)
    quantizer.process()
    onnx.save(quantizer.model.model, path)


def repeat_an_expert(path):
    model = onnx.load(path)
    picks = [node for node in model.graph.node if node.op_type == "Gather" and node.input[0].startswith("/Transpose_o")]
    assert len(picks) == EXPERTS
    model.graph.node.insert(0, helper.make_node("Constant", [], ["one"], value=numpy_helper.from_array(np.array(1))))
    next(node for node in model.graph.node if node.name == picks[0].name).input[1] = "one"
    onnx.save(model, path)


def exported(form):
    def write(case):
        import torch

        module, x = mixture(has_bias="bias" in form, centers=form == "mixing rows")
        path, free = case / "model.onnx", {0: "batch", 1: "tokens"}
        dynamo = "dynamo" in form
        sizes = {"dynamic_shapes": (free,), "external_data": False} if dynamo else {"dynamic_axes": {"x": free}}
        torch.onnx.export(module, (x,), path, input_names=["x"], opset_version=18, dynamo=dynamo, **sizes)
        if "q4" in form:
            quantize(path)
        if form == "one expert twice":
            repeat_an_expert(path)
        random = np.random.default_rng(0)
        runs = [{"x": random.standard_normal((*shape, WIDTH), np.float32)} for shape in SHAPES]
        write_data_sets(case, path, runs[-1:] if form in LOOPS else runs, F32_TOLERANCE)

    return cached(f"traced experts, {form}", write)


LOOPS = ["mixing rows", "one expert twice"]


def dispatches(weft, case):
    return [weft.profile(case / "model.onnx", feeds)["dispatches"] for feeds, _ in read_data_sets(case)]


@pytest.mark.parametrize("form", ["bias", "q4", "dynamo with bias"])
def test_the_loop_becomes_one_turn_for_all_experts(weft, form):
    case = exported(form)
    assert weft.check(case)["passed"]
    token, _, prompt = dispatches(weft, case)
    assert token <= 10
    assert prompt <= 25


@pytest.mark.parametrize("form", LOOPS)
def test_any_other_loop_runs_as_written(weft, form):
    assert weft.check(exported(form))["passed"]

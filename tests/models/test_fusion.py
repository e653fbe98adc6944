"""Attention and norms become single kernels, however the exporter spelled them."""

from collections import Counter

import pytest
from weft_cli import mostly_native

from .case import read_data_sets
from .transformer_blocks import EXPORTS, LAYERS, exported

NORMS = 2 * LAYERS + 1
# Query, key and value together, the attention's output, and the two halves of the MLP.
MATMULS = 4 * LAYERS
# Token indices, embeddings and the mask, and the product in each of the decoder's gated MLPs.
OTHERS = {"encoder": 3, "decoder": 2 + LAYERS}

pytestmark = mostly_native
every_export = pytest.mark.parametrize("export", EXPORTS, ids=str)


@every_export
def test_results_match_ort(weft, export):
    assert weft.check(exported(export))["passed"]


@every_export
def test_attention_and_norms_fuse(weft, export):
    case = exported(export)
    feeds, _ = next(read_data_sets(case))
    report = weft.profile(case / "model.onnx", feeds)
    kinds = Counter(kernel["kind"].split("_")[0] for kernel in report["kernels"])
    assert kinds["attention"] == LAYERS, kinds
    assert kinds["matmul"] <= MATMULS, kinds
    assert kinds["rows"] <= NORMS, kinds
    assert report["dispatches"] <= LAYERS + MATMULS + NORMS + OTHERS[export.model], kinds

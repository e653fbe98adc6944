"""Linear attention that is spelled as a Scan gets the kernel of the fused operator."""

import numpy as np
import onnx
import pytest
from onnx import helper, inliner
from weft_cli import Weft

from bench.oracle import ort_session

from .single_node import reals

NATIVE = Weft("native")
BY_MATMULS = """
  g = Exp(g_t)  gate = Unsqueeze(g, last_two)  faded = Mul(s, gate)
  row = Unsqueeze(k_t, but_last)  found = MatMul(row, faded)  recalled = Squeeze(found, but_last)
  error = Sub(v_t, recalled)  share = Unsqueeze(b_t, last)  update = Mul(error, share)
  column = Unsqueeze(k_t, last)  update_row = Unsqueeze(update, but_last)  added = MatMul(column, update_row)
  next = Add(faded, added)  query = Unsqueeze(q_t, but_last)
  read = MatMul(query, next)  y_t = Squeeze(read, but_last)"""
BY_SUMS = """
  g = Exp(g_t)  gate = Unsqueeze(g, last_two)  faded = Mul(gate, s)
  unit = LpNormalization(k_t)  column = Unsqueeze(unit, last)
  terms = Mul(faded, column)  recalled = ReduceSum<keepdims = 0>(terms, but_last)
  error = Sub(v_t, recalled)  share = Unsqueeze(b_t, last)  update = Mul(share, error)
  update_row = Unsqueeze(update, but_last)  added = Mul(column, update_row)  next = Add(added, faded)
  query = Unsqueeze(q_t, last)  answers = Mul(next, query)  read = ReduceSum<keepdims = 0>(answers, but_last)
  y_t = Tanh(read)"""
LOOKALIKES = {
    "recall by the query": BY_MATMULS.replace("Unsqueeze(k_t, but_last)", "Unsqueeze(q_t, but_last)"),
    "recall before fading": BY_MATMULS.replace("MatMul(row, faded)", "MatMul(row, s)"),
    "a read of the old state": BY_MATMULS.replace("MatMul(query, next)", "MatMul(query, faded)"),
    "a share for each value": BY_MATMULS.replace("Mul(error, share)", "Mul(error, v_t)"),
    "a decay for each value": BY_MATMULS.replace("Unsqueeze(g, last_two)", "Unsqueeze(v_t, but_last)"),
}


def scanned(body):
    return onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["": 21]>
      g(float[2, 3, 8, 8] state, float[t, 2, 3, 8] q, float[t, 2, 3, 8] k, float[t, 2, 3, 8] v, float[t, 2, 3] decay,
        float[t, 2, 3] beta) => (final, y)
        <int64[1] last = {{-1}}, int64[1] but_last = {{-2}}, int64[2] last_two = {{-1, -2}}> {{
        final, y = Scan<num_scan_inputs = 5, body = step(s, q_t, k_t, v_t, g_t, b_t) => (next, y_t) {{ {body} }}>(
          state, q, k, v, decay, beta) }}""")


def kinds_after_check(model, feeds, tmp_path):
    onnx.save(model, tmp_path / "m.onnx")
    session = ort_session(tmp_path / "m.onnx")
    outputs = NATIVE.run(tmp_path / "m.onnx", feeds)
    for value, expected in zip(session.get_outputs(), session.run(None, feeds), strict=True):
        np.testing.assert_allclose(outputs[value.name], expected, rtol=1e-4, atol=1e-5)
    return [kernel["kind"] for kernel in NATIVE.profile(tmp_path / "m.onnx", feeds)["kernels"]]


def scan_feeds(tokens):
    heads = {name: reals(tokens, 2, 3, 8) / 2 for name in "qkv"}
    return {
        "state": reals(2, 3, 8, 8),
        **heads,
        "decay": reals(tokens, 2, 3, high=0),
        "beta": reals(tokens, 2, 3, low=0),
    }


@pytest.mark.parametrize(
    ("body", "tokens"), [(BY_MATMULS, 1), (BY_MATMULS, 70), (BY_SUMS, 9)], ids=["one", "many", "sums"]
)
def test_exporters_spellings(tmp_path, body, tokens):
    kinds = kinds_after_check(scanned(body), scan_feeds(tokens), tmp_path)
    assert kinds.count("linear_attention") == 1 and len(kinds) <= 3


@pytest.mark.parametrize("name", LOOKALIKES)
def test_other_recurrences_are_left_as_they_are(tmp_path, name):
    assert "linear_attention" not in kinds_after_check(scanned(LOOKALIKES[name]), scan_feeds(3), tmp_path)


@pytest.mark.parametrize(("rule", "heads"), [("gated_delta", 2), ("gated", 4), ("delta", 2), ("linear", 2)])
def test_the_function_that_defines_the_operator(tmp_path, rule, heads):
    feeds = {"q": reals(2, 6, heads * 8), "k": reals(2, 6, 16) / 2, "v": reals(2, 6, 10), "past": reals(2, 2, 8, 5)}
    feeds |= {"decay": reals(2, 6, 16, high=0)} if "gated" in rule else {}
    feeds |= {"beta": reals(2, 6, 2, low=0)} if "delta" in rule else {}
    names = [name if name in feeds else "" for name in ("q", "k", "v", "past", "decay", "beta")]
    node = helper.make_node(
        "LinearAttention", names, ["y", "present"], q_num_heads=heads, kv_num_heads=2, update_rule=rule
    )
    inputs = [helper.make_tensor_value_info(name, 1, array.shape) for name, array in feeds.items()]
    graph = helper.make_graph([node], "g", inputs, [helper.make_empty_tensor_value_info(name) for name in node.output])
    fused = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 27)], ir_version=10)
    expanded = inliner.inline_selected_functions(fused, [("", "LinearAttention")], inline_schema_functions=True)
    assert "LinearAttention" not in {node.op_type for node in expanded.graph.node}
    kinds = kinds_after_check(expanded, feeds, tmp_path)
    assert "linear_attention" in kinds and len(kinds) <= 5

"""Dimensions that a model declares free, though its graph allows only some sizes."""

import json

import numpy as np
import onnx
import pytest
from cli.files import text_model
from conformance.lists import EXPECTED_FAILURES
from conformance.suites import SUITES
from weft_cli import input_options

from .support import assess


def weight(name, *shape):
    return f"{name}_shape = Constant<value_ints = {list(shape)}>()  {name} = ConstantOfShape({name}_shape)"


SPEECH = f"""g(float[batch, features, frames] x) => (y) {{
  {weight("w", 4, 80, 3)}  {weight("places", 4, 1500)}
  c = Conv<pads = [1, 1], strides = [2]>(x, w)  y = Add(c, places) }}"""
PATCHES = f"""g(float[batch, channels, height, width] x) => (y) {{
  {weight("w", 4, 1, 16, 16)}  {weight("places", 4, 576)}  flat = Constant<value_ints = [0, 0, -1]>()
  c = Conv<strides = [16, 16]>(x, w)  r = Reshape(c, flat)  y = Add(r, places) }}"""
WAVE = f"""g(float[batch, samples] x) => (y) {{
  {weight("w", 4, 1, 400)}  one = Constant<value_ints = [1]>()  u = Unsqueeze(x, one)  y = Conv(u, w) }}"""
DECODER = f"""g(int64[batch, tokens] input_ids, float[batch, 1, past, head] past_key) => (present_key) {{
  {weight("words", 10, 96)}  one = Constant<value_ints = [1]>()
  e = Gather(words, input_ids)  u = Unsqueeze(e, one)  present_key = Concat<axis = 2>(past_key, u) }}"""

TRACED_PAIR = """g(float[batch, 4] x) => (a, b) {
  halves = Constant<value_ints = [1, 1]>()  a, b = Split(x, halves) }"""
TRACED_BATCH = f"""g(float[batch, channels, height, width] x) => (y) {{
  {weight("w", 4, 5, 16, 16)}  fixed = Constant<value_ints = [6, 4, 14, 14]>()
  c = Conv<strides = [16, 16]>(x, w)  y = Reshape(c, fixed) }}"""


@pytest.mark.parametrize(
    ("text", "options", "sizes"),
    [
        (SPEECH, [], {"features": 80, "frames": 3000}),
        (SPEECH, ["--tokens", "3000"], {"features": 80, "frames": 3000}),
        (PATCHES, [], {"channels": 1, "height": 384, "width": 384}),
        (WAVE, [], {"samples": 16000}),
        (DECODER, [], {"head": 96}),
        (DECODER, ["--tokens", "7"], {"head": 96}),
        (TRACED_PAIR, [], {"batch": 2}),
        (TRACED_BATCH, ["--image-size", "224"], {"batch": 6, "channels": 5, "height": 224, "width": 224}),
    ],
)
def test_they_are_worked_out(native, tmp_path, text, options, sizes):
    report = assess(native, text_model(tmp_path / "m.onnx", text), "--plan-only", *options)
    assert report["runs"] and report["dims"] == {"batch": 1, **sizes}


def test_a_size_that_cannot_be_worked_out_is_asked_for(native, tmp_path):
    model = text_model(tmp_path / "m.onnx", f"g(float[n] x) => (y) {{ {weight('w', 2_000_003)}  y = MatMul(x, w) }}")
    report = assess(native, model, "--plan-only", code=2)
    assert report["needed_dims"] == ["n"] and report["verdict"].startswith("Cannot tell")
    assert assess(native, model, "--plan-only", "--dim", "n=2000003")["runs"]
    assert assess(native, model, "--plan-only", "--dim", "n=5", code=1)["needed_dims"] == []


def test_so_is_an_input_whose_values_decide_shapes(native, tmp_path):
    model = text_model(tmp_path / "m.onnx", "g(float[6] x, int64[2] shape) => (y) { y = Reshape(x, shape) }")
    report = assess(native, model, "--plan-only", code=2)
    assert report["needed_inputs"] == ["shape"] and report["verdict"].startswith("Cannot tell")
    for shape, code in (([2, 3], 0), ([2, 2], 1)):
        options = input_options({"shape": np.array(shape)}, tmp_path)
        assert assess(native, model, "--plan-only", *options, code=code)["needed_inputs"] == []


def test_so_is_an_image_whose_pixels_do(native, tmp_path):
    text = """g(float[4, 5] x) => (y) {
      found = NonZero(x)  six = Constant<value_ints = [6]>()  y = Reshape(found, six) }"""
    assert assess(native, text_model(tmp_path / "m.onnx", text), "--plan-only", code=2)["needed_inputs"] == ["x"]


def test_so_is_a_count_that_the_model_refuses(native, tmp_path):
    text = """g(float[50, 100] x, float[2, 2] other) => (found, y) {{
      {weights}  product = MatMul(x, w)  [flags] found = NonZero(product)
      six = Constant<value_ints = [6]>()  y = Reshape({source}, six) }}"""
    model = text_model(tmp_path / "m.onnx", text.format(weights=weight("w", 100, 100), source="found"))
    report = assess(native, model, "--plan-only", code=2)
    assert report["needed_hints"] == ["flags"] and report["verdict"].startswith("Cannot tell")
    for count, code in ((3, 0), (2, 1)):
        assert assess(native, model, "--plan-only", "--hint", f"flags={count}", code=code)["needed_hints"] == []
    unrelated = text_model(tmp_path / "unrelated.onnx", text.format(weights=weight("w", 100, 100), source="other"))
    assert assess(native, unrelated, "--plan-only", code=1)["needed_hints"] == []


def test_a_hint_leaves_the_known_sizes_of_a_shape_alone(native, tmp_path):
    """As PyTorch exports `row.expand(2, length, -1)`."""
    text = f"""g(float[50, 100] x, float[1, 1, 6] row) => (y) {{
      {weight("w", 100, 100)}  product = MatMul(x, w)  durations = Cast<to = 7>(product)
      two = Constant<value_ints = [2]>()  one = Constant<value_ints = [1]>()  keep = Constant<value_ints = [-1]>()
      total = ReduceSum(durations)  length = Reshape(total, one)  asked = Concat<axis = 0>(two, length, keep)
      kept = Equal(asked, keep)  shape = Where(kept, one, asked)  y = Expand(row, shape) }}"""
    report = assess(native, text_model(tmp_path / "m.onnx", text), "--plan-only")
    assert report["runs"] and [hint["value"] for hint in report["hints"]] == [128]


def test_a_batch_that_was_given_is_kept(native, tmp_path):
    model = text_model(tmp_path / "m.onnx", TRACED_PAIR)
    assert assess(native, model, "--plan-only", "--batch", "3", code=1)["dims"] == {"batch": 3}


@pytest.mark.parametrize("suite", [suite for suite in SUITES if not suite.options], ids=str)
def test_no_model_that_runs_is_said_not_to(native, suite):
    """With no options. Only models that take their shapes as inputs may get "Cannot tell"."""
    failing = EXPECTED_FAILURES.listed(suite, "native")
    models = [path for path in suite.folder().glob("*/model.onnx") if f"{suite}/{path.parent.name}" not in failing]
    models = [path for path in models if all(map(is_declared, onnx.load(path, load_external_data=False).graph.input))]
    reports = json.loads(native.call("assess", *models, "--plan-only", "--json").stdout)["variants"]
    assert len(reports) == len(models)
    assert [report["model"] for report in reports if not report["runs"] and not report["needed_inputs"]] == []


def is_declared(value):
    kind = value.type.optional_type.elem_type if value.type.HasField("optional_type") else value.type
    return (kind.sequence_type.elem_type if kind.HasField("sequence_type") else kind).tensor_type.HasField("shape")

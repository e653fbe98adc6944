"""Each mistake gets a message that names it, and the documented exit code."""

import json
import sys

import numpy as np
import onnx
import pytest
from onnx import helper
from weft_cli import assert_fails

from .files import linear_model, save_array, save_model, value


@pytest.fixture
def model(tmp_path):
    return linear_model(tmp_path / "m.onnx")


@pytest.mark.parametrize("content", [b"", b"<!DOCTYPE html><title>Not found</title>"])
def test_a_file_that_is_not_onnx(weft, tmp_path, content):
    (tmp_path / "page.onnx").write_bytes(content)
    assert_fails(weft.call("run", tmp_path / "page.onnx"), 2, "page.onnx")


def test_a_model_that_is_missing_or_cut_short(weft, model):
    for length in (-3, 3000):
        model.write_bytes(model.read_bytes()[:length])
        assert_fails(weft.call("run", model), 2, "m.onnx", "truncated")
    model.unlink()
    assert_fails(weft.call("run", model), 2, "m.onnx")


def test_a_tensor_whose_size_overflows(weft, model):
    proto = onnx.load(model)
    proto.graph.initializer[0].dims[:] = [2**40, 2**40]
    onnx.save(proto, model)
    assert_fails(weft.call("run", model), 2, '"w"', "too large")


def test_external_data_that_is_short_missing_or_elsewhere(weft, tmp_path):
    model = linear_model(tmp_path / "model/m.onnx", save_as_external_data=True, location="weights.bin")
    weights = tmp_path / "model/weights.bin"
    (tmp_path / "weights.bin").write_bytes(weights.read_bytes())
    weights.write_bytes(b"short")
    assert_fails(weft.call("run", model), 2, "weights.bin")
    weights.unlink()
    missing = weft.call("run", model)
    assert_fails(missing, 2, "external data")
    assert missing.stderr.count("weights.bin") == 1

    proto = onnx.load(model, load_external_data=False)
    proto.graph.initializer[0].external_data[0].value = "../weights.bin"
    model.write_bytes(proto.SerializeToString())
    assert_fails(weft.call("run", model), 2, "../weights.bin", "folder")


@pytest.mark.parametrize(
    ("array", "phrases"),
    [
        (np.zeros((2, 5), np.float32), ['"x"', "5", "4"]),
        (np.zeros(4, np.float32), ['"x"', "[4]"]),
        (np.zeros((2, 4), np.float64), ['"x"', "float64", "float32"]),
        (np.array(["text"]), ["x.npy", "<U4"]),
    ],
    ids=["size", "rank", "type", "strings"],
)
def test_a_wrong_input(weft, tmp_path, model, array, phrases):
    assert_fails(weft.call("run", model, "--input", f"x={save_array(tmp_path / 'x.npy', array)}"), 2, *phrases)


def test_an_input_file_that_is_missing_or_not_npy(weft, tmp_path, model):
    assert_fails(weft.call("run", model, "--input", f"x={tmp_path / 'x.npy'}"), 2, "x.npy", "No such file")
    assert_fails(weft.call("run", model, "--input", f"x={model}"), 2, "not a .npy file")


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        (["--input", "z=z.npy"], 'no input "z"; it has "x"'),
        (["--input", "x.npy"], "NAME=FILE.npy"),
        (["--dim", "bacth=2"], 'it has "batch"'),
        (["--dim", "batch=-2"], "whole number"),
        (["--memory-budget", "plenty"], "not a size"),
        (["--fast"], "--fast"),
    ],
    ids=lambda item: item[-1] if isinstance(item, list) else "",
)
def test_bad_usage(weft, model, options, phrase):
    assert_fails(weft.call("run", model, *options), 2, phrase)


def test_an_output_that_cannot_be_written(weft, tmp_path, model):
    assert_fails(weft.call("run", model, "--output-dir", model), 2, "cannot create")
    (tmp_path / "y.npy").mkdir()
    assert_fails(weft.call("run", model, "--output-dir", tmp_path), 2, "cannot write", "y.npy")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_leaves_no_partial_output(weft, tmp_path, model):
    (tmp_path / "y.npy").symlink_to("/dev/full")
    assert_fails(weft.call("run", model, "--output-dir", tmp_path), 2, "y.npy", "No space")
    assert not (tmp_path / "y.npy").exists()


def test_no_adapter(weft, tmp_path, model, monkeypatch):
    monkeypatch.setenv("VK_DRIVER_FILES", str(tmp_path / "none.json"))
    assert_fails(weft.call("run", model), 3, "no WebGPU adapter")
    assert_fails(weft.call("devices"), 3, "no WebGPU adapter")


def test_an_unknown_adapter(weft, model):
    assert_fails(weft.call("run", model, "--device", "abacus"), 3, '"abacus"', "0: ")


def test_a_model_over_the_memory_budget(weft, model):
    assert_fails(weft.call("run", model, "--memory-budget", "1KiB"), 1, "budget")
    weft.output_of("run", model, "--memory-budget", "1.5GB")


def test_unsupported_operators_are_all_listed(weft, tmp_path):
    nodes = [
        helper.make_node("Spin", ["x"], ["yarn"], domain="com.example"),
        helper.make_node("Knit", ["yarn"], ["y"], domain="com.example"),
    ]
    model = save_model(tmp_path / "m.onnx", nodes, [value("x", [1])], [value("y", [1])])
    assert_fails(weft.call("run", model), 1, "Spin", "Knit")
    assert json.loads(weft.call("bench", model, "--json").stdout)["runs"] is False
    listing = weft.output_of("inspect", model)
    assert "com.example.Knit: 1" in listing and "Spin" in listing.partition("unsupported operators")[2]

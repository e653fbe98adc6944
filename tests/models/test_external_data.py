"""Weights beyond 2 and 4 GB, in one file or many. The files are sparse."""

import json
import subprocess

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from weft_cli import ROOT

COLUMNS = 1024


def write_model(folder, count, size, spacing, files):
    """Sums one row from each of `count` tables, whose middle and last rows hold the table's number plus one."""
    rows, tables = size // 4 // COLUMNS, []
    for i in range(count):
        name, offset = f"weights{i % files}.bin", i // files * spacing
        (folder / name).touch()
        with (folder / name).open("r+b") as file:
            for row in (rows // 2, rows - 1):
                file.seek(offset + row * COLUMNS * 4)
                file.write(np.full(COLUMNS, i + 1, np.float32).tobytes())
        table = TensorProto(name=f"table{i}", data_type=TensorProto.FLOAT, dims=[rows, COLUMNS])
        table.data_location = TensorProto.EXTERNAL
        for key, value in {"location": name, "offset": offset, "length": size}.items():
            table.external_data.add(key=key, value=str(value))
        tables.append(table)
    nodes = [helper.make_node("Gather", [f"table{i}", "x"], [f"row{i}"]) for i in range(count)]
    nodes.append(helper.make_node("Sum", [f"row{i}" for i in range(count)], ["y"]))
    x = helper.make_tensor_value_info("x", TensorProto.INT32, [1])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, [1, COLUMNS])
    graph = helper.make_graph(nodes, "tables", [x], [y], tables)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), folder / "model.onnx")
    return count * (count + 1) // 2


def assert_sums(weft, folder, total):
    np.testing.assert_array_equal(weft.run(folder / "model.onnx", {"x": np.int32([-1])})["y"], [[total] * COLUMNS])


def test_offsets_past_4_gb(weft, tmp_path):
    assert_sums(weft, tmp_path, write_model(tmp_path, 3, 1 << 20, 5 << 29, 1))


@pytest.mark.slow
@pytest.mark.parametrize("files", [1, 9])
def test_a_model_over_4_gb(weft, tmp_path, files):
    assert_sums(weft, tmp_path, write_model(tmp_path, 33, 1 << 27, 1 << 27, files))


@pytest.mark.slow
@pytest.mark.parametrize("where", ["node", "chromium"])
def test_wasm_memory_stays_small(tmp_path, where):
    total = write_model(tmp_path, 33, 1 << 27, 1 << 27, 1)
    script = ROOT / "tests/js/load-large.mjs"
    report = json.loads(subprocess.check_output(["node", script, where, tmp_path], timeout=900))
    assert report["last"] == total
    assert report["weightBytes"] > 1 << 32
    assert report["wasmBytes"] < 128e6

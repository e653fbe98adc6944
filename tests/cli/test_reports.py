import json

import onnx
import pytest

from .files import WEIGHT, linear_model


@pytest.fixture
def model(tmp_path):
    return linear_model(tmp_path / "m.onnx")


def test_bench_gives_counts_and_the_nodes_behind_each_kernel(weft, model):
    report = json.loads(weft.output_of("bench", model, "--dim", "batch=8", "--seconds", "0", "--profile", "--json"))
    assert report["runs"] is True
    assert {"load_ms", "first_run_ms", "run_ms", "pipelines", "activation_bytes"} <= report.keys()
    assert report["peak_bytes"] >= report["weight_bytes"] >= WEIGHT.nbytes
    assert len(report["kernels"]) == report["dispatches"]
    assert "the_product" in report["kernels"][0]["nodes"]


def test_bench_writes_a_trace_that_counts_only_the_rows_gathered(weft, tmp_path):
    graph = "g(float[1000, 8] table, int32[3] ids) => (y) { rows = Gather(table, ids)  y = Softmax(rows) }"
    onnx.save(onnx.parser.parse_model(f'<opset_import: ["": 21]> {graph}'), tmp_path / "model.onnx")
    weft.output_of("bench", tmp_path / "model.onnx", "--seconds", "0", "--trace", tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    [kernel] = [event for event in events if event["ph"] == "X"]
    assert kernel["name"] == "rows" and kernel["ts"] == 0 and kernel["dur"] >= 0
    assert kernel["args"]["bytes"] == 4 * (3 + 2 * 3 * 8)


def test_bench_prints_a_table_on_default_limits(weft, model):
    text = weft.output_of("bench", model, "--seconds", "0", "--profile", "--limits", "default")
    assert "steady run" in text and "the_product" in text


def test_inspect_needs_no_adapter(weft, model, monkeypatch):
    monkeypatch.setenv("VK_DRIVER_FILES", str(model.with_name("none.json")))
    text = weft.output_of("inspect", model)
    assert "x: float32[batch, 4]" in text and "y: float32[batch, 512]" in text and "weights: 8.0 KiB" in text


@pytest.mark.parametrize(("stage", "phrase"), [("ir", "matmul"), ("plan", "matmul"), ("wgsl", "@compute")])
def test_inspect_shows_each_stage(weft, model, stage, phrase):
    assert phrase in weft.output_of("inspect", model, "--stage", stage)


def test_devices(weft):
    best = json.loads(weft.output_of("devices", "--json"))[0]
    text = weft.output_of("devices", "--device", best["name"].upper())
    assert text.startswith(f"0: {best['name']}")
    assert ("software" in text) == best["software"]

    [plain] = json.loads(weft.output_of("--limits", "default", "devices", "--device", "0", "--json"))
    assert plain["features"] == []
    assert plain["limits"]["max_binding_size"] == 128 << 20


def test_ops(weft):
    operators = json.loads(weft.output_of("ops", "--json"))
    assert {"MatMul", "Softmax", "Conv"} <= {operator["name"] for operator in operators}
    assert weft.output_of("ops").endswith(f"\n{len(operators)} operators\n")


def test_help(weft):
    assert "--output-dir" in weft.output_of("run", "--help")


def test_compare_finds_no_wrong_tensor(weft, model):
    assert weft.output_of("compare", model, "--dim", "batch=3") == "1 compared, none wrong\n"

import numpy as np
import onnx
import pytest
from cli.files import save_model, value
from models.pretrained import minilm_file
from models.speech import kokoro_file
from onnx import helper, numpy_helper

from .support import answers, assess, chain, random_weight


def layers(path, count=24, width=320):
    return chain(path, [random_weight(f"w{i}", width, width) for i in range(count)])


def check_frugality(weft, server, original, bounds_requests=True):
    (server.root / "m.onnx").symlink_to(original)
    large = sum(
        max(len(tensor.raw_data), 4 * len(tensor.float_data)) > 4096 for tensor in onnx.load(original).graph.initializer
    )
    copy = server.root / "m.weightless.onnx"
    report = assess(weft, f"{server.url}/m.onnx", "--plan-only", "--tokens", "20", "--save-weightless", copy)
    print(original.name, large, report["fetched"], copy.stat().st_size)
    assert sum(server.sent) == report["fetched"]["bytes"] < 0.03 * original.stat().st_size
    assert report["fetched"]["round_trips"] < len(server.requests)
    assert (len(server.requests) if bounds_requests else report["fetched"]["round_trips"]) <= large + 5
    assert report["download_bytes"] == original.stat().st_size

    server.requests.clear()
    assert answers(assess(weft, f"{server.url}/{copy.name}", "--plan-only", "--tokens", "20")) == answers(report)
    assert len(server.requests) == 1


@pytest.mark.parametrize("file", ["model.onnx", pytest.param("model_quantized.onnx", marks=pytest.mark.slow)])
def test_minilm_is_read_frugally(weft, server, file):
    check_frugality(weft, server, minilm_file(file))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["fp32", "q8"])
def test_kokoro_is_read_frugally(native, server, kind):
    """The q8 file has too few bytes to spare for windows that always reach the next weight."""
    check_frugality(native, server, kokoro_file(kind), bounds_requests=kind == "fp32")


def test_a_weightless_copy_beside_the_original_is_a_whole_model(native, tmp_path):
    original, copy = layers(tmp_path / "m.onnx", count=2), tmp_path / "copy.onnx"
    assess(native, original, "--plan-only", "--save-weightless", copy)
    assert copy.stat().st_size < 1000
    for ours, theirs in zip(*(onnx.load(path).graph.initializer for path in (copy, original)), strict=True):
        assert ours.raw_data == theirs.raw_data


def test_redirects_are_followed_once_and_faults_are_retried(weft, server):
    expected = answers(assess(weft, layers(server.root / "m.onnx"), "--plan-only"))
    assert answers(assess(weft, f"{server.url}/moved/m.onnx", "--plan-only")) == expected
    assert server.requests.count("moved/m.onnx") == 1
    server.faults = [*[503] * 12, "cut", None, 429, None, 403]
    assert answers(assess(weft, f"{server.url}/moved/m.onnx", "--plan-only")) == expected
    assert server.faults == []
    server.has_head = False
    assert answers(assess(weft, f"{server.url}/moved/m.onnx", "--plan-only")) == expected
    assert "wrong signature" not in server.requests


@pytest.mark.parametrize(
    ("faults", "message"),
    [([404], "HTTP 404"), ([500] * 20, "HTTP 500"), ([None, "shift"], "wrong part"), ([None, "change"], "changed")],
)
def test_lasting_faults_are_reported(weft, server, faults, message):
    layers(server.root / "m.onnx")
    server.faults = list(faults)
    done = weft.call("assess", f"{server.url}/m.onnx", "--plan-only")
    assert done.returncode == 2 and message in done.stderr and "m.onnx" in done.stderr


def test_a_server_that_ignores_ranges_is_named(weft, server):
    server.ranges = False
    layers(server.root / "small.onnx")
    (note,) = assess(weft, f"{server.url}/small.onnx", "--plan-only")["notes"]
    assert "ignores range requests" in note and len(server.requests) == 1

    layers(server.root / "large.onnx", count=9, width=1024)
    done = weft.call("assess", f"{server.url}/large.onnx", "--plan-only")
    assert "ignores range requests" in done.stdout + done.stderr
    assert done.returncode == 0


def test_small_external_tensors_come_in_one_request_or_are_made_up(weft, server):
    nodes = [helper.make_node("Reshape", ["x", "shape"], ["r"]), helper.make_node("MatMul", ["r", "w"], ["y"])]
    weights = [numpy_helper.from_array(np.array([-1, 64]), "shape"), random_weight("w", 64, 64)]
    model = server.root / "owner/name/resolve/main/m.onnx"
    options = {"save_as_external_data": True, "location": "my data", "size_threshold": 0}
    save_model(model, nodes, [value("x", [4, 32])], [value("y", None)], weights, **options)
    copy = server.root / "copy.onnx"
    report = assess(weft, "hf:owner/name/m.onnx", "--plan-only", "--save-weightless", copy)
    assert report["notes"] == [] and server.requests.count("owner/name/resolve/main/my data") == 1
    assert answers(assess(weft, copy, "--plan-only")) == answers(report)

    (model.parent / "my data").unlink()
    done = weft.call("assess", model, "--plan-only")
    assert done.returncode == 2 and '"my data"' in done.stderr


def test_external_data_is_refused_once_the_model_has_changed(weft, server):
    nodes = [helper.make_node("Reshape", ["x", "shape"], ["y"])]
    weights = [numpy_helper.from_array(np.array([-1, 64]), "shape")]
    options = {"save_as_external_data": True, "location": "data", "size_threshold": 0}
    save_model(server.root / "m.onnx", nodes, [value("x", [4, 32])], [value("y", None)], weights, **options)
    server.faults = [None, None, "change"]
    done = weft.call("assess", f"{server.url}/m.onnx", "--plan-only")
    assert done.returncode == 2 and '"data", which could not be read' in done.stderr and server.faults == []


def test_a_gated_model_names_the_token(weft, server):
    server.faults = [401]
    done = weft.call("assess", "hf:owner/name@v1/m.onnx", "--plan-only")
    assert done.returncode == 2 and "HF_TOKEN" in done.stderr and "licence" in done.stderr
    assert server.requests == ["owner/name/resolve/v1/m.onnx"]


def test_a_weight_may_say_that_it_lies_in_the_file(native, tmp_path):
    weight = random_weight("w", 64, 64)
    expected = answers(assess(native, chain(tmp_path / "m.onnx", [weight]), "--plan-only"))
    weight.data_location = onnx.TensorProto.DEFAULT
    report = answers(assess(native, chain(tmp_path / "m.onnx", [weight]), "--plan-only"))
    assert report == expected | {"download_bytes": expected["download_bytes"] + 2}

import json

import numpy as np
import onnx
import pytest
from cli.files import save_array, save_model, value
from onnx import TensorProto, helper, numpy_helper

from .support import absent_weight, assess, bench, chain, decoder, figures, hollow_chain, random_weight

node = helper.make_node


def test_planned_bytes_are_those_of_a_real_run_without_the_data_file(weft, tmp_path):
    weights = [random_weight(f"w{i}", 96, 96) for i in range(3)]
    model = chain(tmp_path / "m.onnx", weights, save_as_external_data=True, location="data")
    real = bench(weft, model, "--dim", "batch=37")
    download = model.stat().st_size + (tmp_path / "data").stat().st_size
    (tmp_path / "data").unlink()

    report = assess(weft, model, "--dim", "batch=37")
    assert figures(report) == figures(real)
    assert report["runs"] and report["download_bytes"] == download and report["notes"] == []
    assert report["run_ms"] > 0 and report["basis"]["peak_bytes"] == "computed"


def test_a_saved_profile_plans_as_its_device_with_no_gpu(native, tmp_path, monkeypatch):
    model = decoder(tmp_path / "m.onnx")
    sizes = ("--dim", "batch=2", "--dim", "tokens=5", "--dim", "past=9")
    (tmp_path / "gpu.json").write_text(native.output_of("devices", "--json"))
    real, default = bench(native, model, *sizes), bench(native, model, *sizes, "--limits", "default")
    monkeypatch.setenv("VK_DRIVER_FILES", str(tmp_path / "none.json"))
    report = assess(native, model, *sizes, "--plan-only", "--profile", tmp_path / "gpu.json")
    assert figures(report) == figures(real) and "run_ms" not in report
    assert figures(assess(native, model, *sizes, "--plan-only")) == figures(default)


def test_profiles_bound_the_memory(native, tmp_path):
    model = hollow_chain(tmp_path / "m.onnx", layers=28, width=4096)
    assert assess(native, model, "--profile", "old-desktop")["weight_bytes"] == 28 * 4096 * 4096 * 4
    report = assess(native, model, "--profile", "phone", code=1)
    assert "will not run on a phone" in report["verdict"] and report["largest_batch"] == 0
    assert report["weight_bytes"] > report["memory_budget"] and "weights alone" in report["verdict"]


def test_the_largest_batch_is_where_a_real_run_is_first_refused(native, tmp_path):
    model = chain(tmp_path / "m.onnx", [random_weight("w", 64, 512)])
    options = ("--memory-budget", "200kB", "--limits", "default")
    largest = assess(native, model, *options, "--plan-only", "--dim", "batch=1")["largest_batch"]
    assert largest > 1
    codes = [native.call("run", model, *options, "--dim", f"batch={n}").returncode for n in (largest, largest + 1)]
    assert codes == [0, 1]


def test_a_decoder_gets_its_cache_and_its_longest_context(native, tmp_path):
    model = decoder(tmp_path / "m.onnx", layers=2, heads=2, head=32)
    options = ("--plan-only", "--tokens", "8", "--memory-budget", "200MB")
    report = assess(native, model, *options)
    assert report["cache_bytes_per_token"] == 2 * 2 * 2 * 32 * 4
    longest = report["largest_context"]
    assert longest * report["cache_bytes_per_token"] < 200e6
    assert assess(native, model, *options, "--context", str(longest))["total_bytes"] <= 200e6
    assert not assess(native, model, *options, "--context", str(longest * 21 // 20), code=1)["runs"]


def test_every_blocker_is_named_and_no_node_that_only_follows_one(weft, tmp_path):
    branch = helper.make_graph([node("Odd", ["x"], ["o"], "hidden", domain="com.example")], "b", [], [value("o", None)])
    plain = helper.make_graph([node("Neg", ["x"], ["n"])], "p", [], [value("n", None)])
    nodes = [
        node("Widen", ["x"], ["a"], 'first "one"\n', domain="com.example"),
        node("MatMul", ["a", "w"], ["b"], "innocent"),
        node("Relu", ["b"], ["c"], "second", flavour=1),
        node("Resize", ["x", "", "scales"], ["d"], "third", mode="fancy"),
        node("Cast", ["c"], ["f"], "no type"),
        node("LpNormalization", ["f"], ["g"], "bad power", p=3),
        node("Add", ["g"], ["h"], "one operand"),
        node("If", ["yes"], ["e"], then_branch=plain, else_branch=branch),
    ]
    constants = [numpy_helper.from_array(*pair) for pair in ((np.float32([1, 2]), "scales"), (np.array(True), "yes"))]
    outputs = [value(name, None) for name in "deh"]
    model = save_model(
        tmp_path / "m.onnx", nodes, [value("x", [2, 3])], outputs, [random_weight("w", 7, 5), *constants]
    )
    report = assess(weft, model, "--plan-only", code=1)
    blocked = {blocker["node"] for blocker in report["blockers"]}
    assert blocked == {'first "one"\n', "second", "third", "no type", "bad power", "one operand", "hidden"}
    assert "will not run" in report["verdict"] and "\n" not in report["verdict"]


def test_every_node_beyond_a_limit_is_named(weft, tmp_path):
    units = 5000
    layers = [node("RNN", [x, "w", "r"], [f"{x}.y"], f"{x} layer", hidden_size=units) for x in "ab"]
    weights = [absent_weight("w", [1, units, 4]), absent_weight("r", [1, units, units], units * 16)]
    inputs, outputs = [value(x, [3, 1, 4]) for x in "ab"], [value(name, None) for name in ("a.y", "b.y", "c")]
    nodes = [*layers, node("Odd", ["a"], ["c"], "unknown", domain="com.example")]
    report = assess(weft, save_model(tmp_path / "m.onnx", nodes, inputs, outputs, weights), "--plan-only", code=1)
    assert [blocker["node"] for blocker in report["blockers"]] == ["a layer", "b layer", "unknown"]
    assert "5000 hidden units" in report["blockers"][1]["message"]

    nodes = [node(op, ["x", "z"], [op.lower()], op) for op in ("Add", "Mul")]
    inputs, outputs = [value("x", [50_000, 1]), value("z", [1, 50_000])], [value("add", None), value("mul", None)]
    model = save_model(tmp_path / "wide.onnx", nodes, inputs, outputs)
    assert [blocker["node"] for blocker in assess(weft, model, "--plan-only", code=1)["blockers"]] == ["Add", "Mul"]
    assert 'node "Add"' in weft.call("run", model).stderr


def test_a_longer_context_is_never_planned_in_less_memory(native, tmp_path):
    """A generation passes through every shorter one."""
    model = decoder(tmp_path / "m.onnx")
    contexts = (264, 265, 513, 4096, 8400, 8600, 65_536, 68_000)
    totals = [assess(native, model, "--plan-only", "--tokens=8", f"--context={n}")["total_bytes"] for n in contexts]
    assert totals == sorted(totals)


def speaker(path):
    """The weights decide how long the output is: 64 times the sum of |x @ w|, here 300 for x = 1."""
    nodes = [
        node("MatMul", ["x", "w"], ["durations"]),
        node("ReduceSum", ["durations"], ["sum"], keepdims=0),
        node("Cast", ["sum"], ["frames"], to=TensorProto.INT64),
        node("Range", ["zero", "frames", "one"], ["steps"], "timeline"),
        node("Cast", ["steps"], ["times"], to=TensorProto.FLOAT),
        node("Sin", ["times"], ["y"]),
    ]
    constants = {"w": np.full((1, 1200), 0.25, np.float32), "zero": np.array(0), "one": np.array(1)}
    weights = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    return save_model(path, nodes, [value("x", [1, 1])], [value("y", None)], weights)


def test_a_length_that_the_weights_decide_takes_a_hint(native, tmp_path):
    model = speaker(tmp_path / "m.onnx")
    real = bench(native, model, "--input", f"x={save_array(tmp_path / 'x.npy', np.ones((1, 1), np.float32))}")
    (assumed,) = assess(native, model, "--plan-only")["hints"]
    assert assumed == {"node": "timeline", "op": "Range", "meaning": "length", "value": 128, "given": False}
    for hint in ("300", "timeline=300"):
        report = assess(native, model, "--hint", hint, "--seconds", "0.1")
        assert figures(report) == figures(real) and report["hints"] == [assumed | {"value": 300, "given": True}]


def test_counts_are_taken_at_their_greatest_and_endless_loops_end(native, tmp_path):
    declared = [value("i", [], TensorProto.INT64), value("go", [], TensorProto.BOOL), value("v", [6, 5])]
    steps = [node("Neg", ["v"], ["next"]), node("Or", ["go", "go"], ["again"])]
    body = helper.make_graph(steps, "body", declared, [value("again", [], TensorProto.BOOL), value("next", None)])
    nodes = [node("Loop", ["", "", "x"], ["last"], "loop", body=body), node("NonZero", ["last"], ["y"], "find")]
    model = save_model(tmp_path / "m.onnx", nodes, [value("x", [6, 5])], [value("y", None, TensorProto.INT64)])
    hints = assess(native, model, "--hint", "loop=3", "--seconds", "0.1")["hints"]
    assert [(hint["meaning"], hint["value"]) for hint in hints] == [("iterations", 3), ("count", 30)]


def test_a_malformed_node_in_a_loop_is_a_blocker(native, tmp_path):
    declared = [value("i", [], TensorProto.INT64), value("go", [], TensorProto.BOOL), value("v", [6, 5])]
    steps = [node("Neg", ["v"], ["next"]), node("Identity", [], ["again"], "empty")]
    body = helper.make_graph(steps, "body", declared, [value("again", [], TensorProto.BOOL), value("next", None)])
    nodes = [node("Loop", ["trips", "", "x"], ["y"], body=body)]
    trips = helper.make_tensor("trips", TensorProto.INT64, [], [100])
    model = save_model(tmp_path / "m.onnx", nodes, [value("x", [6, 5])], [value("y", None)], [trips])
    assert assess(native, model, "--plan-only", code=1)["blockers"][0]["node"] == "empty"


def test_sizes_are_given_by_role_and_else_assumed(native, tmp_path):
    inputs, weights = [value("x", ["n", "c", "h", "w"])], [random_weight("k", 8, 3, 5, 5)]
    model = save_model(tmp_path / "m.onnx", [node("Conv", ["x", "k"], ["y"])], inputs, [value("y", None)], weights)
    assert assess(native, model, "--plan-only")["assumed_dims"] == ["c", "h", "n", "w"]
    report = assess(native, model, "--plan-only", "--image-size", "40", "--batch", "2")
    assert report["dims"] == {"n": 2, "c": 3, "h": 40, "w": 40}


def test_variants_are_ranked(weft, tmp_path):
    full = hollow_chain(tmp_path / "fp32.onnx", 4, 512)
    half = hollow_chain(tmp_path / "fp16.onnx", 4, 512, TensorProto.FLOAT16)
    huge = hollow_chain(tmp_path / "huge.onnx", 4, 2048)
    report = assess(weft, huge, full, half, "--plan-only", "--memory-budget", "8MB")
    ranking = [(variant["model"], variant["runs"]) for variant in report["variants"]]
    assert ranking == [(str(half), True), (str(full), True), (str(huge), False)]
    assert report["model"] == str(half) and report["verdict"].startswith(f"Download {json.dumps(str(half))}")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--dim", "btach=2"], 'no free dimension "btach"'),
        (["--hint", "nowhere=2"], 'no node "nowhere"'),
        (["--tokens", "-1"], "cannot be -1"),
        (["--profile", "toaster"], "phone"),
        (["--profile", "/dev/null"], "cannot read"),
    ],
)
def test_bad_usage(native, tmp_path, options, message):
    done = native.call("assess", hollow_chain(tmp_path / "m.onnx", 1, 64), "--plan-only", *options)
    assert done.returncode == 2 and message in done.stderr


def test_a_generation_holds_a_recurrent_state_for_each_step_that_generate_submits_ahead(native, tmp_path):
    def total(width):
        model = onnx.load(decoder(tmp_path / "m.onnx"))
        model.graph.input.append(value("past.0.recurrent_state", ["batch", width]))
        model.graph.node.append(node("Tanh", ["past.0.recurrent_state"], ["present.0.recurrent_state"]))
        model.graph.output.append(value("present.0.recurrent_state", ["batch", width]))
        onnx.save(model, tmp_path / "m.onnx")
        report = assess(native, tmp_path / "m.onnx", "--plan-only")
        return report["generation_bytes"] - report["activation_bytes"]

    assert total(4 + 2**20) - total(4) == pytest.approx(4 * 4 * 2**20, rel=0.3)

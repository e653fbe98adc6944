"""Random graphs, each run with three sets of sizes in one session, against ORT on the CPU, run node by node.

For a long run: WEFT_FUZZ_SEEDS=100:600 pytest tests/fuzz -k native. A failure names the folder that holds its case.
"""

import json
import os

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from .graph import RUNS, Graph
from .steps import STEPS, STRICT_STEPS

FIRST_SEED, END_SEED = map(int, os.environ.get("WEFT_FUZZ_SEEDS", "0:12").split(":"))
BATCH = 6
# Values reach 200, and a difference of two such keeps their errors.
TOLERANCE = {"rtol": 1e-3, "atol": 1e-3}
EXACT = {"rtol": 0, "atol": 0}


def write_case(case, graph):
    graph.grow(STRICT_STEPS if graph.is_strict else STEPS, graph.random.randint(3, 10))
    model, inputs, outputs = graph.finish()
    case.mkdir()
    onnx.save(model, case / "model.onnx")
    (case / "data.json").write_text(json.dumps(EXACT if graph.is_strict else TOLERANCE))
    for run in range(RUNS):
        folder = case / f"test_data_set_{run}"
        folder.mkdir()
        for role, values in (("input", inputs), ("output", outputs)):
            for index, x in enumerate(values):
                onnx.save_tensor(numpy_helper.from_array(x.runs[run], x.name), folder / f"{role}_{index}.pb")


def check(weft, folder, first, make_graph):
    seeds = range(first, min(first + BATCH, END_SEED))
    for seed in seeds:
        write_case(folder / f"seed_{seed}", make_graph(seed))
    limits = ["--limits", "default"] if first // BATCH % 2 else []
    done = weft.call("check", folder, "--json", *limits)
    assert done.returncode in (0, 1), f"{folder}: {done.stderr}"
    cases = json.loads(done.stdout)["cases"]
    assert len(cases) == len(seeds)
    failures = [f"{folder / case['name']} {limits}: {case['error']}" for case in cases if not case["passed"]]
    assert not failures, "\n".join(failures)


@pytest.mark.parametrize("first", range(FIRST_SEED, END_SEED, BATCH))
def test_random_graphs_match_ort(weft, tmp_path, first):
    check(weft, tmp_path, first, lambda seed: Graph(seed, has_empty_axes=seed % 3 == 2))


@pytest.mark.parametrize("first", range(FIRST_SEED, END_SEED, BATCH))
def test_fusion_changes_no_bit_that_is_observed(weft, tmp_path, first):
    def make_graph(seed):
        return Graph(seed, rounds_to=np.float32 if seed % 6 == 0 else np.float16, has_empty_axes=seed % 5 == 4)

    check(weft, tmp_path, first, make_graph)

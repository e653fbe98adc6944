"""Random graphs, each run with three sets of sizes in one session, against ORT on the CPU.

For a long run: WEFT_FUZZ_SEEDS=100:600 pytest tests/fuzz -k native. A failure names the folder that holds its case.
"""

import json
import os

import onnx
import pytest
from models.case import write_data_sets

from .graph import Graph
from .steps import STEPS

FIRST_SEED, END_SEED = map(int, os.environ.get("WEFT_FUZZ_SEEDS", "0:10").split(":"))
BATCH = 10
# Values reach 200, and a difference of two such keeps their errors.
TOLERANCE = {"rtol": 1e-3, "atol": 1e-3}


def write_case(case, seed):
    graph = Graph(seed)
    graph.grow(STEPS, graph.random.randint(3, 10))
    model, runs = graph.finish()
    case.mkdir()
    onnx.save(model, case / "model.onnx")
    write_data_sets(case, case / "model.onnx", runs, TOLERANCE)


@pytest.mark.parametrize("first", range(FIRST_SEED, END_SEED, BATCH))
def test_random_graphs_match_ort(weft, tmp_path, first):
    seeds = range(first, min(first + BATCH, END_SEED))
    for seed in seeds:
        write_case(tmp_path / f"seed_{seed}", seed)
    limits = ["--limits", "default"] if first // BATCH % 2 else []
    done = weft.call("check", tmp_path, "--json", *limits)
    assert done.returncode in (0, 1), f"{tmp_path}: {done.stderr}"
    cases = json.loads(done.stdout)["cases"]
    assert len(cases) == len(seeds)
    failures = [f"{tmp_path / case['name']} {limits}: {case['error']}" for case in cases if not case["passed"]]
    assert not failures, "\n".join(failures)

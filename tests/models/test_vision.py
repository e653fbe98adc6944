"""BiRefNet and DepthPro at a reduced size, where shrunken limits and a budget make them as hard as the full ones."""

import re
import subprocess
import sys

import numpy as np
import pytest
from weft_cli import ROOT, Weft

from .case import CACHE

BIREFNET, DEPTHPRO = "tiny_birefnet-f32-b1", "tiny_depthpro-f32-b1"
# Unchunked, they take about 20 and 13 MB.
BUDGETS = {BIREFNET: 14e6, DEPTHPRO: 4e6}
weft = Weft("native")


@pytest.fixture(scope="module")
def folder(request):
    work = CACHE / "bench"
    export = "import sys; from pathlib import Path; from bench import prepare, workload; work = Path(sys.argv[2]); "
    export += "sys.exit(prepare.export(workload.Workload.parse(sys.argv[1], work), work, work))"
    subprocess.run(["env", f"PYTHONPATH={ROOT}", sys.executable, "-c", export, request.param, work], check=True)
    return work / "models" / request.param


def call(command, folder, *options):
    return weft.call(command, folder / "model.onnx", "--input", f"in0={folder / 'in0.npy'}", *options)


def assert_matches(folder, tmp_path, *options):
    done = call("run", folder, "--output-dir", tmp_path, *options)
    assert done.returncode == 0, done.stderr
    reference = np.load(folder / "reference.npy")
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), reference, atol=4e-4 * np.abs(reference).max())


@pytest.mark.parametrize("folder", [pytest.param(BIREFNET, marks=pytest.mark.slow), DEPTHPRO], indirect=True)
def test_on_shrunken_limits(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("WEFT_MAX_BINDING_SIZE", str(1 << 18))
    assert_matches(folder, tmp_path, "--limits", "default")


@pytest.mark.parametrize("folder", [pytest.param(BIREFNET, marks=pytest.mark.slow), DEPTHPRO], indirect=True)
def test_in_the_budget_that_a_refusal_names(folder, tmp_path):
    refusal = call("run", folder, "--limits", "default", "--memory-budget", "1MB")
    assert refusal.returncode == 1
    (budget,) = re.findall(r"at least (\d+) bytes", refusal.stderr)
    assert int(budget) < BUDGETS[folder.name]
    assert_matches(folder, tmp_path, "--limits", "default", "--memory-budget", budget)

"""The sets of cases, and how `weft check` is run over them."""

import json
import os
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import batched
from pathlib import Path

import onnx
from weft_cli import ROOT

from .node_cases import node_cases

ONNX_DATA = Path(onnx.__file__).parent / "backend/test/data"
REGRESSIONS = ROOT.parent / "shared/cases"
CASES_PER_PROCESS = 120
SECONDS_PER_PROCESS = 300


@dataclass(frozen=True)
class Suite:
    name: str
    folder: Callable[[], Path]
    options: tuple[str, ...] = ()

    def __str__(self):
        return self.name


SUITES = [Suite("node", node_cases), Suite("simple", lambda: ONNX_DATA / "simple")]
if REGRESSIONS.is_dir():
    SUITES.append(Suite("regressions", lambda: REGRESSIONS))
    SUITES.append(Suite("default-limits", lambda: REGRESSIONS, ("--limits", "default")))


@dataclass(frozen=True)
class Outcome:
    passed: bool
    dispatches: int
    error: str
    crashed: bool = False


def check(weft, suite, cases):
    """Halves a batch that crashed or hung until the case to blame is alone."""
    try:
        done = weft.call("check", *cases, "--json", *suite.options, timeout=SECONDS_PER_PROCESS)
        if done.returncode in (0, 1) and done.stdout:
            rows = json.loads(done.stdout)["cases"]
            return [Outcome(row["passed"], row["dispatches"], row["error"] or "") for row in rows]
        cause = f"status {done.returncode}: {done.stderr.strip()[-300:]}"
    except subprocess.TimeoutExpired:
        cause = "hung"
    if len(cases) == 1:
        return [Outcome(False, 0, cause, crashed=True)]
    middle = len(cases) // 2
    return check(weft, suite, cases[:middle]) + check(weft, suite, cases[middle:])


def run_suite(weft, suite, stride=1):
    """Gives the outcomes of every `stride`th case, by "suite/case"."""
    assert json.loads(weft.output_of("devices", "--json")), "there is no adapter"
    cases = sorted(model.parent for model in suite.folder().glob("*/model.onnx"))[::stride]
    assert cases, f"{suite.folder()} holds no cases"
    with ThreadPoolExecutor(min(os.cpu_count(), 8)) as pool:
        batches = pool.map(lambda batch: check(weft, suite, batch), batched(cases, CASES_PER_PROCESS))
        outcomes = [outcome for batch in batches for outcome in batch]
    return {f"{suite}/{case.name}": outcome for case, outcome in zip(cases, outcomes, strict=True)}

"""Gives the times that assess predicts, with empty shader caches, under the names that the benchmark measures."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from . import generation, installation, prepare, process, report
from .runners import Json
from .workload import Workload, expand

PROMPT = 512


def exported(name: str, work: Path, found: installation.Installation) -> tuple[Path, Json]:
    """The model, and the options that describe the benchmark's calls of it."""
    if name in generation.WORKLOADS:
        generation.export(name, work / name, [PROMPT], found.python_packages)
        return work / name / "model.onnx", {"tokens": PROMPT, "context": PROMPT + generation.STEPS}
    workload = Workload.parse(name, work)
    if failure := prepare.export(workload, work, found.python_packages):
        raise process.RunFailed(failure)
    return workload.model, {}


def predict(name: str, runner: str, work: Path, found: installation.Installation) -> Json:
    try:
        model, options = exported(name, work, found)
        command = found.command(runner, "assess.mjs", {"model": model, "folder": model.parent, "options": options})
        with tempfile.TemporaryDirectory() as cache:
            finished = process.run(command, found.node_environment | process.cold(cache), timeout=600)
    except process.RunFailed as failure:
        return {"status": "FAILED", "failure": str(failure)}
    times: Json = json.loads(finished.stdout.splitlines()[-1])
    return times | {"status": "ok"}


def main() -> int:
    parser = argparse.ArgumentParser("python -m bench.assess", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("workloads", nargs="+", help="those of bench/run with fixed shapes, or of bench/run generation")
    add("--runners", default="weft-chromium,weft-node", help="(default: %(default)s)")
    add("--pack", type=Path, help="take the programs from this folder, made by bench/pack")
    add("--work", type=Path, default=installation.CHECKOUT / "build/bench", help="keeps exports between calls")
    add("--json", type=Path, help="where to write the results (default: WORK/assess.json)")
    options = parser.parse_args()
    work, runners = options.work.resolve(), options.runners.split(",")
    found = installation.unpack(options.pack, work) if options.pack else installation.build_checkout(runners)
    results: list[Json] = []
    for name in expand(options.workloads):
        for runner in runners:
            results.append({"workload": name, "runner": runner} | predict(name, runner, work, found))
            print(json.dumps(results[-1]))
            report.write_json(results, options.json or work / "assess.json")
    return int(any(result["status"] != "ok" for result in results))


if __name__ == "__main__":
    sys.exit(main())

"""The benchmark's command line."""

import argparse
import sys
from pathlib import Path

from . import check, installation, prepare, report
from .process import RunFailed
from .runners import RUNNERS, Json, Runner
from .sabotage import sabotage
from .workload import SUITE, Workload, expand


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("bench/run", epilog=f"The suite: {' '.join(SUITE)}", allow_abbrev=False)
    add = parser.add_argument
    add("workloads", nargs="*", default=["suite"], help="suite (the default), tiny, a family, or FAMILY-f16|f32-bBATCH")
    add("--runners", default="ort,weft-node,weft-native", help=f"any of {','.join(RUNNERS)} (default: %(default)s)")
    add("--profile", action="store_true", help="add the time of each of Weft's kernels")
    add(
        "--sabotage", action="store_true", help="zero each heavy kernel in turn (in Node), and expect the check to fail"
    )
    add("--pack", type=Path, help="take the programs from this folder, made by bench/pack")
    add("--work", type=Path, default=installation.CHECKOUT / "build/bench", help="keeps exports between calls")
    add("--json", type=Path, help="where to write the results (default: WORK/results.json)")
    add("--seconds", type=float, default=1, help="how long each runner is timed (default: %(default)s)")
    add("--timeout", type=float, default=300, help="seconds until a runner's process is stopped (default: %(default)s)")
    return parser


def evaluate(runner: Runner, workload: Workload, options: argparse.Namespace) -> Json:
    result: Json = {}
    try:
        result |= runner.measure(workload)
        result["status"] = "ok" if check.passes(workload, result["error"]) else "WRONG"
        if options.profile and runner.is_weft:
            profile = runner.profile(workload)
            result = profile | result | {"kernels": profile["kernels"]}
        if options.sabotage and runner.is_weft and not runner.is_native and result["status"] == "ok":
            result["sabotage"] = sabotage(runner, workload)
            if not result["sabotage"] or not all(trial["noticed"] for trial in result["sabotage"]):
                result["status"] = "BLIND"
    except RunFailed as failure:
        result |= {"status": "FAILED", "failure": str(failure)}
    return result


def add_speedups(results: list[Json]) -> None:
    """Only a checked result earns a speedup."""
    baselines = {result["workload"]: result.get("run_ms") for result in results if result["runner"] == "ort"}
    for result in results:
        if result["runner"] != "ort" and result["status"] == "ok" and (baseline := baselines.get(result["workload"])):
            result["speedup"] = baseline / result["run_ms"]


def main() -> int:
    parser = make_parser()
    options = parser.parse_args()
    work = options.work.resolve()
    names = options.runners.split(",")
    if unknown := set(names) - set(RUNNERS):
        parser.error(f"unknown runner '{min(unknown)}'; choose from {', '.join(RUNNERS)}")
    try:
        workloads = [Workload.parse(name, work) for name in expand(options.workloads)]
        if options.pack:
            installed = installation.unpack(options.pack, work)
        else:
            installed = installation.build_checkout(names, any(w.family.startswith("sd15") for w in workloads))
    except ValueError as problem:
        parser.error(str(problem))

    # Exports take every core, so they all end before the first timing starts.
    export_failures = prepare.export_all(workloads, work, installed.python_packages)
    results: list[Json] = []
    for workload, failure in zip(workloads, export_failures, strict=True):
        for name in names:
            runner = Runner(name, installed, options.seconds, options.timeout)
            outcome = {"status": "FAILED", "failure": failure} if failure else evaluate(runner, workload, options)
            results.append(outcome | {"workload": workload.name, "runner": name})
            print(report.details(results[-1]), file=sys.stderr)
            add_speedups(results)
            report.write_json(results, options.json or work / "results.json")  # An interrupted call keeps these.

    print(report.table(results), *report.mean_speedups(results), sep="\n")
    return int(any(result["status"] != "ok" for result in results if result["runner"] != "ort"))


if __name__ == "__main__":
    sys.exit(main())

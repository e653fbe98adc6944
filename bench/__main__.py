"""The benchmark's command line."""

import argparse
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from . import check, installation, prepare, report
from .process import RunFailed
from .runners import RUNNERS, Json, Runner, baseline_of
from .sabotage import sabotage
from .workload import GROUPS, SUITE, Workload, expand

# The runners whose loading times are compared, and which therefore always load alone.
COMPARED = ("ort-chromium", "weft-chromium", "ort", "weft-node")
Measure = Callable[[], Json]


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("bench/run", epilog=f"The suite: {' '.join(SUITE)}", allow_abbrev=False)
    add = parser.add_argument
    add("workloads", nargs="*", default=["suite"], help=f"{', '.join(GROUPS)}, a family, or FAMILY-f16|f32-bBATCH")
    add(
        "--runners",
        default="ort-chromium,weft-chromium,ort,weft-node",
        help=f"all, or any of {','.join(RUNNERS)} (default: %(default)s)",
    )
    add("--profile", action="store_true", help="add the time of each of Weft's kernels")
    add(
        "--sabotage", action="store_true", help="skip each heavy kernel in turn (in Node), and expect the check to fail"
    )
    add("--cold", action="store_true", help=f"give {', '.join(COMPARED)} an empty shader cache for each workload")
    add("--preload", action="store_true", help="load the other runners during the exports; takes much GPU memory")
    add("--pack", type=Path, help="take the programs from this folder, made by bench/pack")
    add("--work", type=Path, default=installation.CHECKOUT / "build/bench", help="keeps exports between calls")
    add("--json", type=Path, help="where to write the results (default: WORK/results.json)")
    add("--seconds", type=float, default=1, help="how long each runner is timed (default: %(default)s)")
    add("--timeout", type=float, default=600, help="seconds until a runner's process is stopped (default: %(default)s)")
    return parser


def evaluate(
    runner: Runner, workload: Workload, preloaded: Future[Measure] | None, options: argparse.Namespace
) -> Json:
    result: Json = {}
    try:
        result |= (preloaded.result() if preloaded else runner.load(workload))()
        result["status"] = "ok" if check.passes(workload, result["error"]) else "WRONG"
        if options.profile and runner.name in ("weft-node", "weft-native"):
            profile = runner.profile(workload)
            result = profile | result | {"kernels": profile["kernels"]}
        if options.sabotage and runner.name == "weft-node" and result["status"] == "ok":
            result["sabotage"] = sabotage(runner, workload)
            if not result["sabotage"] or not all(trial["noticed"] for trial in result["sabotage"]):
                result["status"] = "BLIND"
    except RunFailed as failure:
        result |= {"status": "FAILED", "failure": str(failure)}
    return result


def add_speedups(results: list[Json]) -> None:
    """Only a checked result earns a speedup."""
    times = {(result["workload"], result["runner"]): result.get("run_ms") for result in results}
    for result in results:
        peer = baseline_of(result["runner"])
        if (
            result["runner"] != peer
            and result["status"] == "ok"
            and (baseline := times.get((result["workload"], peer)))
        ):
            result["speedup"] = baseline / result["run_ms"]


def main() -> int:
    parser = make_parser()
    options = parser.parse_args()
    work = options.work.resolve()
    names = list(RUNNERS) if options.runners == "all" else options.runners.split(",")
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

    def runners_for(workload: Workload) -> list[Runner]:
        runners = (
            Runner(n, installed, options.seconds, options.timeout, options.cold and n in COMPARED) for n in names
        )
        return [runner for runner in runners if runner.can_change_shapes or not workload.family.endswith("_dynamic")]

    # Exports take every core, so they all end before the first timing starts.
    preloaded: dict[tuple[str, str], Future[Measure]] = {}
    with ThreadPoolExecutor(12) as pool:

        def preload(workload: Workload) -> None:
            for runner in runners_for(workload) if options.preload else []:
                if runner.name not in COMPARED:
                    preloaded[workload.name, runner.name] = pool.submit(runner.load, workload)

        export_failures = prepare.export_all(workloads, work, installed.python_packages, preload)
    time.sleep(3 if options.preload else 0)  # Processes that have just loaded are still compiling their hot code.
    results: list[Json] = []
    for workload, failure in zip(workloads, export_failures, strict=True):
        for runner in runners_for(workload):
            name, loaded = runner.name, preloaded.get((workload.name, runner.name))
            outcome = (
                {"status": "FAILED", "failure": failure} if failure else evaluate(runner, workload, loaded, options)
            )
            results.append(outcome | {"workload": workload.name, "runner": name})
            print(report.details(results[-1]), file=sys.stderr)
            add_speedups(results)
            report.write_json(results, options.json or work / "results.json")  # An interrupted call keeps these.

    print(report.table(results), *report.mean_speedups(results), sep="\n")
    return int(any(result["status"] != "ok" for result in results if result["runner"].startswith("weft")))


if __name__ == "__main__":
    sys.exit(main())

"""Makes the table of docs/memory.md: large vision models under budgets and default limits, beside ONNX Runtime."""

import argparse
import dataclasses
import sys
from pathlib import Path

from . import check, installation, prepare, report
from .document import memory_table
from .process import RunFailed
from .runners import Json, Runner
from .workload import Workload

USUAL, ORT = "", "ORT"
DEFAULT_LIMITS, BUDGET, QUARTER = "default limits", "a budget of 400 MB", "a quarter of the activations"
SETTINGS = {
    "birefnet_lite-f32-b1": (USUAL, DEFAULT_LIMITS, ORT),
    "birefnet_large-f32-b1": (USUAL,),
    "sd15_unet-f16-b2": (USUAL, DEFAULT_LIMITS, ORT),
    "sd15_unet-f32-b2": (USUAL,),
    "sd15_vae-f16-b1": (USUAL, BUDGET, ORT),
    "depthpro_published-f16-b1": (USUAL, DEFAULT_LIMITS, ORT),
    "resnet50-f32-b16": (USUAL, QUARTER),
    "resnet50-f16-b16": (USUAL, QUARTER),
}


def with_setting(runner: Runner, setting: str, usual: Json) -> Runner:
    if setting == ORT:
        return dataclasses.replace(runner, name="ort")
    if setting == QUARTER:
        if "stats" not in usual:
            raise RunFailed("the usual run failed")
        budget = usual["stats"]["peakBytes"] - usual["stats"]["activationBytes"] * 3 // 4
        return dataclasses.replace(runner, options={"memoryBudget": budget})
    options: dict[str, Json] = {DEFAULT_LIMITS: {"limits": "default"}, BUDGET: {"memoryBudget": 400_000_000}}
    return dataclasses.replace(runner, options=options.get(setting))


def measure(runner: Runner, workload: Workload, failure: str | None) -> list[Json]:
    results: list[Json] = []
    for setting in SETTINGS[workload.name]:
        result: Json = {"workload": workload.name, "runner": setting or runner.name, "setting": setting}
        try:
            if failure:
                raise RunFailed(failure)
            result |= with_setting(runner, setting, results[0] if results else {}).load(workload)()
            stats = result.get("stats", {})
            result |= {"weight_bytes": stats.get("weightBytes"), "activation_bytes": stats.get("activationBytes")}
            result["status"] = "ok" if check.passes(workload, result["error"]) else "WRONG"
        except RunFailed as cause:
            result |= {"status": "FAILED", "failure": str(cause)}
        print(report.details(result), file=sys.stderr)
        results.append(result)
    return results


def main() -> int:
    parser = argparse.ArgumentParser("bench/run memory", description=__doc__, allow_abbrev=False)
    parser.add_argument("workloads", nargs="*", default=list(SETTINGS), help=f"any of {' '.join(SETTINGS)}")
    parser.add_argument("--pack", type=Path, help="take the programs from this folder, made by bench/pack")
    parser.add_argument("--work", type=Path, default=installation.CHECKOUT / "build/bench", help="keeps the exports")
    parser.add_argument("--json", type=Path, help="where to write the results (default: WORK/memory.json)")
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(SETTINGS):
        parser.error(f"unknown workload '{min(unknown)}'")
    work = options.work.resolve()
    found = (
        installation.unpack(options.pack, work)
        if options.pack
        else installation.build_checkout(["ort", "weft-node"], True)
    )
    workloads = [Workload.parse(name, work) for name in options.workloads]
    runner = Runner("weft-node", found, seconds=0.3, timeout=600)
    results: list[Json] = []
    for workload, failure in zip(workloads, prepare.export_all(workloads, work, found.python_packages), strict=True):
        results += measure(runner, workload, failure)
        report.write_json(results, options.json or work / "memory.json")
    print(memory_table(results))
    return int(any(result["status"] != "ok" for result in results if result["setting"] != ORT))


if __name__ == "__main__":
    sys.exit(main())

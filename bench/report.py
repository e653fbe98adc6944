"""Prints results as text and writes them as JSON."""

import json
import math
import statistics
from collections import defaultdict
from pathlib import Path
from typing import Any

from .runners import Json

COLUMNS = {
    "workload": "{}",
    "runner": "{}",
    "status": "{}",
    "error": "{:.1e}",
    "run_ms": "{:.2f}",
    "speedup": "{:.2f}x",
    "load_ms": "{:.0f}",
    "first_run_ms": "{:.0f}",
    "dispatches": "{}",
    "gpu_mib": "{}",
    "host_mib": "{}",
}
TEXT_COLUMNS = 3


def table(results: list[Json]) -> str:
    def cells(result: Json) -> list[str]:
        return ["-" if result.get(key) is None else form.format(result[key]) for key, form in COLUMNS.items()]

    rows = [list(COLUMNS), *map(cells, results)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(cell.ljust(widths[i]) if i < TEXT_COLUMNS else cell.rjust(widths[i]) for i, cell in enumerate(row))
        for row in rows
    )


def mean_speedups(results: list[Json]) -> list[str]:
    speedups = defaultdict(list)
    for result in results:
        if "speedup" in result:
            speedups[result["runner"]].append(result["speedup"])
    return [
        f"{runner}: {statistics.geometric_mean(values):.2f}x ONNX Runtime (geometric mean of {len(values)})"
        for runner, values in speedups.items()
    ]


def describe_kernel(kernel: Json) -> str:
    return f"{kernel['kind']} {' '.join(kernel['nodes'])}"[:110]


def profile_summary(kernels: list[Json], slowest: int = 5) -> list[str]:
    by_kind = defaultdict(list)
    for kernel in kernels:
        by_kind[kernel["kind"]].append(kernel["ms"])
    kinds = sorted(by_kind.items(), key=lambda item: -sum(item[1]))
    worst = sorted(kernels, key=lambda kernel: -kernel["ms"])[:slowest]
    return [
        ", ".join(f"{len(times)} {kind} {sum(times):.3f} ms" for kind, times in kinds),
        *(f"{kernel['ms']:.3f} ms  {describe_kernel(kernel)}" for kernel in worst),
    ]


def sabotage_summary(trials: list[Json]) -> list[str]:
    missed = [trial for trial in trials if not trial["noticed"]]
    smallest = min((trial["error"] for trial in trials), default=math.nan)
    return [
        f"the check noticed {len(trials) - len(missed)} of {len(trials)} skipped kernels; least error {smallest:.1e}",
        *(f"unnoticed: #{trial['index']}, error {trial['error']:.1e}, {describe_kernel(trial)}" for trial in missed),
    ]


def details(result: Json) -> str:
    lines = [result["failure"]] if "failure" in result else []
    lines += profile_summary(result["kernels"]) if result.get("kernels") else []
    lines += sabotage_summary(result["sabotage"]) if "sabotage" in result else []
    timing = f", {result['run_ms']:.2f} ms" if "run_ms" in result else ""
    return "\n  ".join([f"{result['workload']} on {result['runner']}: {result['status']}{timing}", *lines])


def write_json(results: list[Json], path: Path) -> None:
    def finite(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: finite(item) for key, item in value.items()}
        if isinstance(value, list):
            return [finite(item) for item in value]
        return None if value == math.inf else value

    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"results": finite(results)}, indent=1) + "\n")

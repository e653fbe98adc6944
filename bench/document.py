"""Makes the tables and the chart of docs/performance.md: python -m bench.document RESULTS.json CHART.svg"""

import json
import statistics
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from .runners import Json, baseline_of
from .workload import DYNAMIC, SUITE, TITLES, UNTUNED

SPEED_COLUMNS = ("Chromium: ORT", "Weft", "Speed-up", "Node: ORT", "Weft", "Speed-up")
BARS = {"weft-chromium": ("Weft in Chromium", "#2563eb"), "weft-node": ("Weft in Node", "#7dd3fc")}


def figure(value: float | None, unit: str = "") -> str:
    if value is None:
        return "-"
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 or unit else 2}f}{unit}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (["Model", *header], *rows)]
    return "\n".join([lines[0], "|---|" + "--:|" * len(header), *lines[1:]])


class Results:
    def __init__(self, results: list[Json]) -> None:
        # ORT's f16 results can miss the limit, and are timed all the same. Weft's count only if they are right.
        self._results = {
            (result["workload"], result["runner"]): result
            for result in results
            if result["status"] == "ok" or (result["runner"].startswith("ort") and (result.get("error") or 1) < 0.1)
        }
        self._workloads = {result["workload"] for result in results}

    def measured(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if name in self._workloads]

    def get(self, name: str, runner: str, key: str = "run_ms") -> float | None:
        value: float | None = self._results.get((name, runner), {}).get(key)
        return value

    def speedup(self, name: str, runner: str) -> float | None:
        baseline, time = self.get(name, baseline_of(runner)), self.get(name, runner)
        return baseline / time if baseline and time else None

    def mean_speedup(self, names: list[str], runner: str) -> str:
        speedups = [speedup for name in names if (speedup := self.speedup(name, runner))]
        partial = "" if len(speedups) == len(names) else f" (of {len(speedups)})"
        return f"**{figure(statistics.geometric_mean(speedups), 'x')}**{partial}" if speedups else "-"

    def speed(self, group: Sequence[str]) -> str:
        def row(name: str) -> list[str]:
            cells = [TITLES[name]]
            for runner in BARS:
                times = (self.get(name, baseline_of(runner)), self.get(name, runner))
                cells += [*map(figure, times), figure(self.speedup(name, runner), "x")]
            return cells

        names = self.measured(group)
        means = [cell for runner in BARS for cell in ("", "", self.mean_speedup(names, runner))]
        return table(SPEED_COLUMNS, [*map(row, names), ["**Geometric mean**", *means]])

    def changing_shapes(self) -> str:
        def row(name: str) -> list[str]:
            fixed, changing = self.get(name.replace("_dynamic", ""), "weft-node"), self.get(name, "weft-node")
            change = f"{changing / fixed - 1:+.0%}" if fixed and changing else "-"
            return [TITLES[name], figure(self.get(name, "ort")), figure(changing), change]

        return table(("ORT", "Weft in Node", "Against fixed shapes"), map(row, self.measured(DYNAMIC)))

    def costs(self) -> str:
        def cells(name: str, runner: str) -> list[str]:
            keys = ("error", "load_ms", "first_run_ms", "gpu_mib", "host_mib")
            error, load, first, gpu, host = (self.get(name, runner, key) for key in keys)
            if error is None or load is None or first is None:
                return ["-"] * 4
            return [
                f"{error:.0e}".replace("e-0", "e-"),
                f"{(load + first) / 1000:.1f}",
                str(gpu or "-"),
                str(host or "-"),
            ]

        def pairs(name: str, runner: str) -> list[str]:
            return list(map(" / ".join, zip(cells(name, baseline_of(runner)), cells(name, runner), strict=True)))

        rows = (
            [TITLES[name], *pairs(name, "weft-chromium")[:2], *pairs(name, "weft-node")[1:]]
            for name in self.measured(SUITE + UNTUNED)
        )
        return table(("Chromium: error", "Loading, s", "Node: loading, s", "GPU MiB", "Host MiB"), rows)

    def tables(self) -> str:
        return "\n\n".join([self.speed(SUITE), self.speed(UNTUNED), self.changing_shapes(), self.costs()])

    def chart(self) -> str:
        names = self.measured(SUITE + UNTUNED)
        bars = {runner: bar for runner, bar in BARS.items() if any(self.speedup(name, runner) for name in names)}
        left, width, top, pitch = 270, 440, 44, 11 * len(bars) + 9
        scale = width / max([1, *(self.speedup(name, runner) or 0 for name in names for runner in bars)])
        height = top + pitch * len(names) + 22
        shapes = [f'<rect width="760" height="{height}" fill="white"/>']
        for place, (runner, (label, colour)) in enumerate(bars.items()):
            x = left + 145 * place
            shapes.append(f'<rect x="{x}" y="14" width="11" height="11" fill="{colour}"/>')
            shapes.append(f'<text x="{x + 16}" y="24">{label}</text>')
            for row, name in enumerate(names):
                if speedup := self.speedup(name, runner):
                    y, length = top + pitch * row + 11 * place, speedup * scale
                    shapes.append(f'<rect x="{left}" y="{y}" width="{length:.1f}" height="10" fill="{colour}"/>')
                    shapes.append(f'<text x="{left + length + 4:.1f}" y="{y + 9}" font-size="10">{speedup:.1f}x</text>')
        for row, name in enumerate(names):
            y = top + pitch * row + pitch // 2
            shapes.append(f'<text x="{left - 8}" y="{y}" text-anchor="end">{TITLES[name]}</text>')
        shapes.append(f'<path d="M{left + scale:.1f} {top - 6}V{height - 24}" stroke="black" stroke-dasharray="3"/>')
        shapes.append(f'<text x="{left + scale:.1f}" y="{height - 10}" text-anchor="middle">ONNX Runtime</text>')
        opening = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 760 {height}" style="font: 12px sans-serif">'
        return "\n".join([opening, "<title>Speed-up over ONNX Runtime</title>", *shapes, "</svg>\n"])


if __name__ == "__main__":
    saved = Results(json.loads(Path(sys.argv[1]).read_text())["results"])
    Path(sys.argv[2]).write_text(saved.chart())
    print(saved.tables())

"""Writes the figures of results.json into the manual, between its markers: python -m bench.document"""

import json
import re
import statistics
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from .installation import CHECKOUT
from .runners import Json, baseline_of
from .workload import SUITE, TITLES, UNTUNED

RESULTS = Path(__file__).with_name("results.json")
GENERATED = re.compile(r"(<!-- figures: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
PEERS = Path(__file__).with_name("peers.json")
DECODER, PROMPT = "qwen2_1.5b-built", 512
PYTHON_RUNNERS = {
    "ort": "ORT, WebGPU",
    "ort-cpu": "ORT, CPU",
    "weft-node": "Weft in Node",
    "weft-python": "Weft in Python",
    "weft-plugin": "Weft as ORT's plugin",
}
DECODER_TITLES = {
    DECODER: "Qwen2-1.5B",
    "qwen3_0.6b-builder": "Qwen3-0.6B",
    "lfm2_700m-builder": "LFM2-700M",
    "qwen3.5_0.8b-builder": "Qwen3.5-0.8B",
    "lfm2_moe-builder": "LFM2 mixture, 8 layers",
    "qwen3.5_moe-builder": "Qwen3.5 mixture, 4 layers",
}
MB_IN_MIB = 1.048576
SPEED_COLUMNS = ("Chromium: ORT", "Weft", "Speed-up", "Node: ORT", "Weft", "Speed-up")
BARS = {"weft-chromium": ("Weft in Chromium", "#2563eb"), "weft-node": ("Weft in Node", "#7dd3fc")}


def figure(value: float | None, unit: str = "") -> str:
    if value is None:
        return "-"
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 or unit else 2}f}{unit}"


def exponent(error: float) -> str:
    return f"{error:.0e}".replace("e-0", "e-")


def cold_seconds(result: Json) -> float:
    return float(result["load_ms"] + result["first_run_ms"]) / 1000


def table(header: Sequence[str], rows: Iterable[Sequence[str]], first: str = "Model") -> str:
    lines = [f"| {' | '.join(row)} |" for row in ([first, *header], *rows)]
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

    def from_python(self) -> str:
        names = self.measured(SUITE)
        rows = [[TITLES[name], *(figure(self.get(name, runner)) for runner in PYTHON_RUNNERS)] for name in names]
        means = [self.mean_speedup(names, runner) if runner.startswith("weft") else "" for runner in PYTHON_RUNNERS]
        return table(list(PYTHON_RUNNERS.values()), [*rows, ["**Speed-up over ORT's WebGPU**", *means]])

    def beside(self, peers: dict[str, dict[str, float]]) -> str:
        names = [name for name in SUITE if any(name in times for times in peers.values())]
        rows = (
            [
                TITLES[name],
                *(figure(self.get(name, runner)) for runner in BARS),
                *(figure(times.get(name)) for times in peers.values()),
            ]
            for name in names
        )
        return table([*(title for title, _ in BARS.values()), *peers], rows)

    def costs(self) -> str:
        def cells(name: str, runner: str) -> list[str]:
            keys = ("error", "load_ms", "first_run_ms", "gpu_mib", "host_mib")
            error, load, first, gpu, host = (self.get(name, runner, key) for key in keys)
            if error is None or load is None or first is None:
                return ["-"] * 4
            return [
                exponent(error),
                f"{(load + first) / 1000:.1f}",
                f"{gpu:.0f}" if gpu else "-",
                f"{host:.0f}" if host else "-",
            ]

        def pairs(name: str, runner: str) -> list[str]:
            return list(map(" / ".join, zip(cells(name, baseline_of(runner)), cells(name, runner), strict=True)))

        rows = (
            [TITLES[name], *pairs(name, "weft-chromium")[:2], *pairs(name, "weft-node")[1:]]
            for name in self.measured(SUITE)
        )
        return table(("Chromium: error", "Loading, s", "Node: loading, s", "GPU MiB", "Host MiB"), rows)

    def chart(self) -> str:
        names = self.measured(SUITE)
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


class Decoders:
    def __init__(self, results: list[Json]) -> None:
        # As in Results, only Weft's must have passed the check.
        self._results = {
            (result["workload"].removesuffix("-built"), result["runner"], result["prompt"]): result
            for result in results
            if "prompt" in result and (result.get("status") == "ok" or not result["runner"].startswith("weft"))
        }
        self._rows = dict.fromkeys((r["workload"], r["prompt"]) for r in results if r["runner"] == "ort")

    def get(self, name: str, runner: str, prompt: int) -> Json:
        return self._results.get((name.removesuffix("-built"), runner, prompt), {})

    def _table(self, header: Sequence[str], cells: Callable[[str, int], list[str]]) -> str:
        def title(name: str, prompt: int) -> str:
            return DECODER_TITLES[name] + ("" if prompt == PROMPT else f", {prompt:,} tokens")

        return table(header, ([title(*row), *cells(*row)] for row in self._rows))

    def _pairs(self, name: str, prompt: int, *formats: Callable[[Json], str]) -> list[str]:
        pairs = [[self.get(name, each, prompt) for each in (baseline_of(runner), runner)] for runner in BARS]
        return [" / ".join(map(form, pair)) for pair in pairs for form in formats]

    def by_run(self) -> str:
        formats = (lambda result: figure(result.get("prefill_ms")), lambda result: figure(result.get("decode_ms")))
        header = ("Chromium: prompt", "Token", "Node: prompt", "Token")
        return self._table(header, lambda name, prompt: self._pairs(name, prompt, *formats))

    def by_generate(self) -> str:
        def cells(name: str, prompt: int) -> list[str]:
            times = [self.get(name, runner, prompt).get("generate_ms") for runner in (*BARS, "weft-python")]
            return list(map(figure, [*times, self.get(name, "llama.cpp", prompt).get("decode_ms")]))

        return self._table(("Weft in Chromium", "In Node", "In Python", "llama.cpp"), cells)

    def costs(self) -> str:
        def distance(result: Json) -> str:
            return exponent(1 - result["cosine"]) if "cosine" in result else "-"

        def loading(result: Json) -> str:
            return f"{cold_seconds(result):.1f}" if "load_ms" in result else "-"

        header = ("Chromium: 1 - cosine", "Loading, s", "Node: 1 - cosine", "Loading, s")
        return self._table(header, lambda name, prompt: self._pairs(name, prompt, distance, loading))


def predictions_table(predictions: list[Json], results: list[Json]) -> str:
    """Each cell is the prediction and the real figure."""

    def cells(predicted: Json) -> list[str]:
        real = next(r for r in results if (r["workload"], r["runner"]) == (predicted["workload"], predicted["runner"]))
        steady = "run_ms" if "run_ms" in real else "decode_ms"
        return [
            " / ".join(figure(x[steady]) for x in (predicted, real)),
            " / ".join(f"{cold_seconds(x):.1f}" for x in (predicted, real)),
        ]

    rows: dict[str, list[str]] = {}
    for predicted in predictions:
        name = predicted["workload"]
        rows.setdefault(name, [TITLES.get(name) or f"{DECODER_TITLES[name]}, a token"]).extend(cells(predicted))
    return table(("Chromium: run, ms", "Loading, s", "Node: run, ms", "Loading, s"), rows.values()) if rows else ""


def memory_table(results: list[Json]) -> str:
    def row(result: Json) -> list[str]:
        name = ["" if result["setting"] else f"`{result['workload']}`", result["setting"]]
        if result["status"] == "FAILED":
            return [*name, "", "", "fails", "", "", ""]
        sizes = [
            f"{result[key] / 1e6:,.0f}" if result.get(key) else "-" for key in ("weight_bytes", "activation_bytes")
        ]
        peaks = [f"{result[key] * MB_IN_MIB:,.0f}" if result.get(key) else "-" for key in ("gpu_mib", "host_mib")]
        return [*name, *sizes, figure(result["run_ms"]), *peaks, exponent(result["error"])]

    return table(("Setting", "Weights", "Activations", "Run, ms", "GPU peak", "Host peak", "Error"), map(row, results))


def drop_in_table(results: list[Json]) -> str:
    def row(ort: Json, weft: Json) -> list[str]:
        time = figure(weft["run_ms"]) if weft["status"] == "ok" else weft["status"]
        return [ort["workload"], figure(ort["run_ms"]), time, "the GPU" if weft["on_gpu"] else "the CPU"]

    return table(("ORT, ms", "Weft, ms", "Weft runs it on"), map(row, results[::2], results[1::2]), "Work")


def headline(gpu: str, suite: Results, decoders: Decoders) -> str:
    def token(runner: str) -> str:
        return figure(decoders.get(DECODER, runner, PROMPT)["decode_ms"], " ms")

    names = suite.measured(SUITE)
    chromium, node = (suite.mean_speedup(names, runner) for runner in BARS)
    return (
        f"On one {gpu}, Weft is {chromium} as fast as ORT's WebGPU provider in Chromium, and {node} in Node, over "
        f"{len(names)}\nmodels with random weights (geometric means). A token of Qwen2-1.5B in q4f16 takes "
        f"{token('weft-chromium')} in Chromium, where ORT takes {token('ort-chromium')}."
    )


def manual() -> dict[Path, str]:
    """What each file that has generated figures should hold."""
    saved = json.loads(RESULTS.read_text())
    suite, decoders = Results(saved["suite"]), Decoders(saved["generation"])
    blocks = {
        "headline": headline(saved["gpu"], suite, decoders),
        "gpu": f"Unless it says otherwise, every figure is from one {saved['gpu']}, "
        "on real architectures with random weights.",
        "speed": suite.speed(SUITE),
        "untuned": suite.speed(UNTUNED),
        "costs": suite.costs(),
        "python": suite.from_python(),
        "peers": suite.beside(json.loads(PEERS.read_text())),
        "assess": predictions_table(saved["assess"], saved["suite"] + saved["generation"]),
        "memory": memory_table(saved["memory"]),
        "drop_in": drop_in_table(saved["drop_in"]),
        "decoders": decoders.by_run(),
        "generate": decoders.by_generate(),
        "decoder_costs": decoders.costs(),
    }
    pages = {
        page: GENERATED.sub(lambda found: f"{found[1]}\n{blocks[found[2]]}\n\n{found[3]}", page.read_text())
        for page in (
            CHECKOUT / "README.md",
            *(CHECKOUT / f"docs/{name}.md" for name in ("performance", "assess", "memory")),
        )
    }
    return pages | {CHECKOUT / "docs/speed.svg": suite.chart()}


def write_manual() -> None:
    for path, text in manual().items():
        path.write_text(text)


if __name__ == "__main__":
    write_manual()

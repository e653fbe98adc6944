"""Measures all that the manual's generated tables show, saves it in results.json, and writes those tables."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from .document import RESULTS, write_manual
from .runners import Json

PYTHON_WORKLOADS = ("minilm-f32-b1", "resnet50-f32-b1", "vit_b16-f16-b8", "whisper_base_encoder-f32-b1")
BENCHMARKS = {
    "suite": ("bench", "suite", "--cold", "--seconds", "0.3"),
    "python": ("bench", *PYTHON_WORKLOADS, "--runners", "ort,ort-cpu,weft-python,weft-plugin", "--seconds", "0.3"),
    "generation": ("bench.generation", "qwen2_1.5b-built"),
}
LABELS = ("workload", "runner", "status", "prompt")
FIGURES = (
    "run_ms",
    "load_ms",
    "first_run_ms",
    "error",
    "gpu_mib",
    "host_mib",
    "prefill_ms",
    "decode_ms",
    "generate_ms",
)


def measure(command: tuple[str, ...], options: list[str]) -> list[Json]:
    """Fails unless all of Weft's results are right."""
    with tempfile.NamedTemporaryFile("r", suffix=".json") as file:
        subprocess.run([sys.executable, "-m", *command, *options, "--json", file.name], check=True)
        saved = json.loads(Path(file.name).read_text())
    results: list[Json] = saved["results"] if isinstance(saved, dict) else saved
    return results


def save(gpu: str, benchmarks: dict[str, list[Json]]) -> None:
    def line(result: Json) -> str:
        figures = {key: float(f"{result[key]:.5g}") for key in FIGURES if result.get(key) is not None}
        return json.dumps({key: result[key] for key in LABELS if key in result} | figures)

    lists = [f'"{name}": [\n' + ",\n".join(map(line, results)) + "\n]" for name, results in benchmarks.items()]
    RESULTS.write_text("{" + ",\n".join([f'"gpu": {json.dumps(gpu)}', *lists]) + "}\n")


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        sys.exit("usage: bench/run publish GPU_NAME [--pack FOLDER] [--work FOLDER]")
    save(sys.argv[1], {name: measure(command, sys.argv[2:]) for name, command in BENCHMARKS.items()})
    write_manual()

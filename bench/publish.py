"""Measures all that the manual's generated tables show, saves it in results.json, and writes those tables."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from . import builder_exports, generation, installation, prepare
from .document import DECODER, RESULTS, write_manual
from .runners import Json
from .workload import SUITE, UNTUNED, Workload

# The others take seconds for a run on the CPU.
SMALL = SUITE[:7]
DECODERS = (DECODER, *builder_exports.MODELS)
ASSESSED = ("minilm-f32-b1", "resnet50-f16-b16", "vit_b16-f16-b8", *DECODERS[:2])
LARGE = ("birefnet_lite-f32-b1", "sd15_unet-f16-b2", "sd15_vae-f16-b1", "resnet50-f16-b16")
HOSTS = "ort-chromium,weft-chromium,ort,weft-node"
BRIEFLY = ("--seconds", "0.3")
BENCHMARKS = [
    ("suite", ["bench", "suite", "--runners", f"{HOSTS},weft-python,weft-plugin", "--cold", "--preload", *BRIEFLY]),
    ("generation", ["bench.generation", *DECODERS, "--runners", f"{HOSTS},weft-python"]),
    ("assess", ["bench.assess", *ASSESSED]),
    ("suite", ["bench", "untuned", "--cold", *BRIEFLY]),
    ("suite", ["bench", *SMALL, "--runners", "ort-cpu", *BRIEFLY]),
    ("memory", ["bench.memory", *LARGE]),
    ("drop_in", ["bench.drop_in", *BRIEFLY]),
]
LABELS = ("workload", "runner", "setting", "status", "prompt", "on_gpu", "weight_bytes", "activation_bytes")
TIMES = ("run_ms", "load_ms", "first_run_ms", "prefill_ms", "decode_ms", "generate_ms")
FIGURES = (*TIMES, "error", "cosine", "shortfall", "gpu_mib", "host_mib")


def export_side_by_side(work: Path, packages: Path) -> None:
    """A failure shows in the benchmark that needs the model."""
    os.environ["OMP_NUM_THREADS"] = "4"
    with ProcessPoolExecutor(len(DECODERS), get_context("spawn")) as pool:
        for name in DECODERS:
            pool.submit(generation.export, name, work / name, generation.PROMPTS, packages)
        names = dict.fromkeys((*reversed(SUITE), *LARGE, *UNTUNED))
        prepare.export_all([Workload.parse(name, work) for name in names], work, packages)


def save(gpu: str, benchmarks: dict[str, list[Json]]) -> None:
    def line(result: Json) -> str:
        figures = {key: float(f"{result[key]:.6g}") for key in FIGURES if result.get(key) is not None}
        return json.dumps({key: result[key] for key in LABELS if result.get(key) is not None} | figures)

    lists = [f'"{name}": [\n' + ",\n".join(map(line, results)) + "\n]" for name, results in benchmarks.items()]
    RESULTS.write_text("{" + ",\n".join([f'"gpu": {json.dumps(gpu)}', *lists]) + "}\n")


def main() -> int:
    parser = argparse.ArgumentParser("bench/run publish", description=__doc__, allow_abbrev=False)
    parser.add_argument("gpu", help="its name, as the manual is to give it")
    parser.add_argument("--kokoro", nargs=2, metavar=("MODEL", "SPEED"), help="as for bench.drop_in")
    parser.add_argument("--llama-bench", help="as for bench/run generation")
    parser.add_argument("--pack", type=Path, help="take the programs from this folder, made by bench/pack")
    parser.add_argument("--work", type=Path, default=installation.CHECKOUT / "build/bench", help="keeps the exports")
    options = parser.parse_args()
    work = options.work.resolve()
    found = installation.unpack(options.pack, work) if options.pack else installation.build_checkout([], True)
    export_side_by_side(work, found.python_packages)

    benchmarks: dict[str, list[Json]] = {}
    has_failed = False
    for name, command in BENCHMARKS:
        extra = ["--work", work, *(["--pack", options.pack] if options.pack else [])]
        if name == "drop_in" and options.kokoro:
            extra += ["--kokoro", options.kokoro[0], "--speed", options.kokoro[1]]
        if name == "generation" and options.llama_bench:
            extra += ["--llama-bench", options.llama_bench]
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "results.json")
            has_failed |= subprocess.run([sys.executable, "-m", *command, *extra, "--json", file]).returncode != 0
            benchmarks.setdefault(name, []).extend(json.loads(file.read_text())["results"] if file.exists() else [])
        save(options.gpu, benchmarks)
    if has_failed:
        sys.exit(f"some of Weft's results are wrong or missing, so the manual is unchanged; see {RESULTS}")
    write_manual()
    return 0


if __name__ == "__main__":
    sys.exit(main())

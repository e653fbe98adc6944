"""Compares the times that assess predicts with those that the benchmark measures, each in a Node process of its own.

A workload is one of bench/run's with fixed shapes, such as minilm-f32-b1 or suite, or a language model, such as
qwen2_0.5b-built.
"""

import argparse
import json
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from statistics import median

from . import generation, installation, process
from .decoder_shapes import SHAPES
from .runners import Json, describe_input
from .workload import OUTPUT, TITLES, Workload, expand

TIMEOUT = 1800
GENERATIONS_A_SECOND = 15
SETTLING_SECONDS = 3  # For whatever the processes still do in the background once they have loaded.


@dataclass(frozen=True)
class Comparison:
    name: str
    model: Path
    assess_options: Json
    script: str  # The benchmark's own, and its request.
    request: Json
    rows: dict[str, tuple[str, str]]  # For each title, the keys of the predicted and of the real time.


def of_workload(name: str, options: argparse.Namespace, found: installation.Installation) -> Comparison:
    workload = Workload.parse(name, options.work)
    if not workload.inputs:
        sys.path.append(str(found.python_packages))
        from .export import write_model_and_inputs

        workload.folder.mkdir(parents=True, exist_ok=True)
        write_model_and_inputs(workload)
    inputs = [describe_input(path) for path in workload.inputs]
    request = {"inputs": inputs, "output": OUTPUT, "folder": workload.folder, "seconds": options.seconds}
    batch, length = (*inputs[0]["dims"], 0)[:2]
    rows = {TITLES.get(name, name): ("runMs", "run_ms")}
    return Comparison(name, workload.model, {"batch": batch, "tokens": length}, "session.mjs", request, rows)


def of_language_model(name: str, options: argparse.Namespace) -> Comparison:
    shape, model = name.rsplit("-", 1)[0], options.work / name / "model.onnx"
    if not model.exists():
        generation.export(name, model.parent, [options.prompt])
    sizes, context = SHAPES[shape], options.prompt + generation.STEPS
    request = {
        "layers": sizes.layers,
        "key_heads": sizes.key_heads,
        "head_size": sizes.head_size,
        "logits": model.with_name("logits"),
        "cache": "gpu-buffer",
        "tokens": generation.tokens_for(shape, context),
        "prompts": [options.prompt],
        "steps": generation.STEPS,
        "rounds": max(round(GENERATIONS_A_SECOND * options.seconds), 1),
        "waits": True,
    }
    rows = {f"{name}, the prompt": ("firstTokenMs", "prefill_ms"), f"{name}, a token": ("runMs", "decode_ms")}
    return Comparison(name, model, {"tokens": options.prompt, "context": context}, "generation.mjs", request, rows)


def prepare(name: str, options: argparse.Namespace, found: installation.Installation) -> Comparison:
    """Exports the model if it is missing."""
    return of_language_model(name, options) if name.rsplit("-", 1)[0] in SHAPES else of_workload(name, options, found)


def start(
    comparison: Comparison, options: argparse.Namespace, found: installation.Installation
) -> list[process.Paused]:
    """Predictions and real runs take turns, so that a change in the machine's load meets both."""

    def in_node(script: str, request: Json) -> process.Paused:
        task = json.dumps(request | {"package": found.weft_package, "model": comparison.model}, default=str)
        return process.Paused([found.node, Path(__file__).with_name(script), task], found.node_environment, TIMEOUT)

    assessing = {"options": comparison.assess_options | {"seconds": options.budget}}
    turns = [("assess.mjs", assessing), (comparison.script, comparison.request)] * options.rounds
    return [in_node(script, request) for script, request in turns]


def result_of(turn: process.Paused) -> Json:
    result: Json | list[Json] = json.loads(turn.finish().stdout.splitlines()[-1])
    return result[0] if isinstance(result, list) else result


def show(comparison: Comparison, predictions: list[Json], real_runs: list[Json]) -> None:
    for title, (predicted_key, real_key) in comparison.rows.items():
        predicted = median(result[predicted_key] for result in predictions)
        real = median(result[real_key] for result in real_runs)
        basis = ", ".join(sorted({result["basis"][predicted_key] for result in predictions}))
        print(f"| {title} | {predicted:.3g} | {real:.3g} | {predicted / real - 1:+.0%} | {basis} |", flush=True)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m bench.assess", description=__doc__)
    add = parser.add_argument
    add("work", type=lambda text: Path(text).resolve(), help="keeps exports between calls")
    add("workloads", nargs="+")
    add("--pack", type=Path, help="take the programs from this folder, made by bench/pack")
    add("--budget", type=float, default=3, help="seconds for each assessment (default: %(default)s)")
    add("--seconds", type=float, default=1, help="about how long real runs are timed (default: %(default)s)")
    add("--prompt", type=int, default=512, help="a language model's, in tokens (default: %(default)s)")
    add("--rounds", type=int, default=1, help="pairs of processes, whose medians count (default: %(default)s)")
    return parser


def main() -> None:
    options = make_parser().parse_args()
    found = (
        installation.unpack(options.pack, options.work) if options.pack else installation.build_checkout(["weft-node"])
    )
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        jobs = [pool.submit(prepare, name, options, found) for name in expand(options.workloads)]
        comparisons = [job.result() for job in jobs]
    # All load side by side, and are then timed one at a time.
    started = [start(comparison, options, found) for comparison in comparisons]
    for turn in (turn for turns in started for turn in turns):
        turn.wait()
    time.sleep(SETTLING_SECONDS)

    print("| Model | Predicted, ms | Real, ms | Error | Basis |\n|---|--:|--:|--:|---|")
    for comparison, turns in zip(comparisons, started, strict=True):
        try:
            results = [result_of(turn) for turn in turns]
            show(comparison, results[0::2], results[1::2])
        except process.RunFailed as failure:
            print(f"| {comparison.name} | failed: {failure} |", flush=True)


if __name__ == "__main__":
    main()

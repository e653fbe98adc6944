"""Compares what assess() predicts with a real load in the same Node process.

    python -m bench.assess WORK_DIR [--pack FOLDER] MODEL...

A MODEL is a workload, such as minilm-f32-b1, or the path of a decoder with the inputs of ORT's model builder.
"""

import argparse
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnx

from . import installation, process
from .runners import Json, describe_input
from .workload import Workload, expand

TIMEOUT = 300
EXPORT = """
import sys, pathlib, bench.export as e
e.write_model_and_inputs(e.Workload.parse(sys.argv[1], pathlib.Path(sys.argv[2])))
"""


def empty_caches(model: Path) -> list[Json]:
    caches = []
    for value in onnx.load(model, load_external_data=False).graph.input:
        tensor = value.type.tensor_type
        if value.name.startswith("past"):
            dims = [1, *(dim.dim_value for dim in tensor.shape.dim[1:])]
            kind = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type).name
            caches.append({"name": value.name, "type": kind, "dims": dims})
    return caches


def describe(name: str, work: Path, installed: installation.Installation) -> Json:
    """Exports a workload if it is missing. No reference output is needed."""
    if name.endswith(".onnx"):
        return {"model": name, "inputs": [], "caches": empty_caches(Path(name))}
    workload = Workload.parse(name, work)
    if not workload.inputs:
        workload.folder.mkdir(parents=True, exist_ok=True)
        paths = os.pathsep.join(map(str, (Path(__file__).parents[1], installed.python_packages)))
        command: list[str | Path] = [sys.executable, "-W", "ignore", "-c", EXPORT, name, work]
        process.run(command, {"PYTHONPATH": paths, "OMP_NUM_THREADS": "2"}, TIMEOUT)
    return {"model": workload.model, "inputs": list(map(describe_input, workload.inputs)), "caches": []}


def compare(request: Json, installed: installation.Installation, budget: float, seconds: float) -> Json:
    task = request | {"package": installed.weft_package, "budget": budget, "seconds": seconds}
    command: list[str | Path] = [installed.node, Path(__file__).with_suffix(".mjs"), json.dumps(task, default=str)]
    result: Json = json.loads(process.run(command, installed.node_environment, TIMEOUT).stdout.splitlines()[-1])
    return result


def show(name: str, predicted: Json, real: Json) -> None:
    memory = (
        "equal" if predicted["peakBytes"] == real["peakBytes"] else f"{real['peakBytes'] / predicted['peakBytes']:.3f}"
    )
    for key in (key for key in ("firstTokenMs", "runMs") if key in real):
        times = f"{predicted[key]:.3g} | {real[key]:.3g} | {predicted[key] / real[key] - 1:+.0%}"
        print(f"| {Path(name).stem} {key} | {times} | {predicted['basis'][key]} | {memory} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--pack", type=Path)
    options = parser.parse_args()
    work = options.work.resolve()
    installed = (
        installation.unpack(options.pack, work) if options.pack else installation.Installation(installation.CHECKOUT)
    )
    names = [name for choice in options.models for name in ([choice] if choice.endswith(".onnx") else expand([choice]))]

    def prepare(name: str) -> Json:
        """Also fills the driver's shader cache, side by side and before any timing."""
        request = describe(name, work, installed)
        compare(request, installed, budget=0, seconds=0)
        return request

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        prepared = [pool.submit(prepare, name) for name in names]
    print("| Model | Predicted, ms | Real, ms | Error | Basis | Real peak over planned |\n|---|--:|--:|--:|---|---|")
    for name, request in zip(names, prepared, strict=True):
        try:
            show(name, **compare(request.result(), installed, budget=3, seconds=0.5))
        except process.RunFailed as failure:
            print(f"| {name} | failed: {failure} |", flush=True)


if __name__ == "__main__":
    main()

"""Times what transformers.js and kokoro-js ask of a runtime, on Weft and on ONNX Runtime, in Node."""

import argparse
import json
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from . import installation, process, report
from .document import drop_in_table
from .installation import Installation

Array = np.typing.NDArray[Any]
Json = dict[str, Any]

# The tokens of each sentence. Only the new ones count, since the first compile.
FIRST_SENTENCES = [30, 61, 18, 95, 140]
NEW_SENTENCES = [44, 72, 25, 53, 121, 21, 168, 88]
# "The weather is cold today," in Kokoro's tokens. A sentence repeats it.
PHRASE = [81, 83, 16, 65, 156, 86, 81, 85, 16, 102, 68, 16, 53, 156, 57, 135, 54, 46]
PHRASE += [16, 62, 83, 46, 156, 47, 102, 3, 16]
KOKORO_TOLERANCE = 1e-2


@dataclass(frozen=True)
class Call:
    model: Path
    feeds: dict[str, Array]


def perform(installed: Installation, package: Path, calls: list[Call], options: Json, seconds: float) -> list[Json]:
    """Gives each call's times, its first output and, for Weft, the session's statistics. Repeats it for `seconds`."""
    with tempfile.TemporaryDirectory() as folder:
        described = []
        for number, call in enumerate(calls):
            inputs = []
            for name, array in call.feeds.items():
                array.tofile(file := f"{folder}/{number}.{name}")
                inputs.append({"name": name, "type": str(array.dtype), "dims": array.shape, "file": file})
            described.append({"model": str(call.model), "inputs": inputs, "output": f"{folder}/{number}"})
        options = options | {"logSeverityLevel": 3}
        request = json.dumps({"package": str(package), "options": options, "seconds": seconds, "calls": described})
        command: list[str | Path] = [installed.node, Path(__file__).with_suffix(".mjs"), request]
        environment = installed.node_environment | {"ORT_DISABLE_TELEMETRY": "1"}
        results: list[Json] = json.loads(process.run(command, environment, timeout=3600).stdout)
        return [result | {"output": np.fromfile(f"{folder}/{i}", "f")} for i, result in enumerate(results)]


def helper_calls(work: Path) -> dict[str, Call]:
    """The one-node graphs of transformers.js, at the sizes that it gives them."""
    random = np.random.default_rng(0)

    def call(name: str, node: str, **given: tuple[int, ...] | list[int]) -> Call:
        """A tuple is the shape of random floats, and a list holds integers."""
        feeds = {k: random.standard_normal(v, "f") if isinstance(v, tuple) else np.array(v) for k, v in given.items()}
        inputs = ", ".join(f"{'float' if isinstance(v, tuple) else 'int64'}[] {k}" for k, v in given.items())
        outputs, results = ("float[] y, int64[] i", "y, i") if node == "TopK" else ("float[] y", "y")
        operands = ', "", "", '.join(given) if node.startswith("Resize") else ", ".join(given)
        graph = f"helper ({inputs}) => ({outputs}) {{ {results} = {node}({operands}) }}"
        onnx.save(onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> {graph}'), work / f"{name}.onnx")
        return Call(work / f"{name}.onnx", feeds)

    tile = {"starts": [364, 364], "ends": [728, 728], "axes": [2, 3], "steps": [1, 1]}
    return {
        "TopK, 50 of 151,936 logits": call("sample", "TopK", x=(151936,), k=[50]),
        "TopK, 5 of 1,000 classes": call("classes", "TopK", x=(1000,), k=[5]),
        "MatMul, Whisper's mel filters": call("mel", "MatMul", a=(80, 201), b=(201, 3000)),
        "Resize, a depth map to 1080p": call(
            "depth", 'Resize<mode="linear">', x=(1, 1, 518, 518), s=[1, 1, 1080, 1920]
        ),
        "Resize, cubic, a photo to 336": call("photo", 'Resize<mode="cubic">', x=(1, 3, 672, 1008), s=[1, 3, 336, 336]),
        "Slice, a tile of a photo": call("tile", "Slice", x=(1, 3, 1092, 1456), **tile),
    }


def pair(workload: str, ort_ms: float, weft_ms: float, is_right: bool, on_gpu: bool) -> list[Json]:
    return [
        {"workload": workload, "runner": "ort", "status": "ok", "run_ms": ort_ms},
        {
            "workload": workload,
            "runner": "weft-node",
            "status": "ok" if is_right else "WRONG",
            "run_ms": weft_ms,
            "on_gpu": on_gpu,
        },
    ]


def time_helpers(installed: Installation, options: argparse.Namespace) -> list[Json]:
    """transformers.js names no provider for these, so ONNX Runtime runs them on the CPU."""
    calls = helper_calls(options.work)
    ort, weft = (
        perform(installed, package, list(calls.values()), {}, options.seconds)
        for package in (installed.ort, installed.weft_package)
    )
    results = []
    for name, theirs, ours in zip(calls, ort, weft, strict=True):
        is_right = np.allclose(ours["output"], theirs["output"], rtol=1e-3, atol=1e-3)
        results += pair(name, theirs["ms"], ours["ms"], is_right, on_gpu=ours["dispatches"] > 0)
    return results


def sentence(model: Path, tokens: int, speed: float) -> Call:
    ids = np.pad(np.resize(PHRASE, tokens - 2), 1)[None]
    return Call(model, {"input_ids": ids, "style": np.zeros((1, 256), "f"), "speed": np.array([speed], "f")})


def steady_copy(source: Path, target: Path) -> None:
    """Kokoro reads the phases of nearly empty STFT bins, and with random weights it normalises bins that never change.
    Rounding decides both, in any runtime, so this copy adds a sawtooth that keeps every bin moving and off zero."""
    model = onnx.load(source)
    [place] = (place for place, node in enumerate(model.graph.node) if node.op_type == "STFT")
    bins, model.graph.node[place].output[0] = model.graph.node[place].output[0], "plain_bins"
    sawtooth = onnx.parser.parse_graph(f"""sawtooth (float[] plain_bins) => (float[] "{bins}")
        <int64 frame_axis = {{1}}, float period = {{7}}> {{
        bins_shape = Shape(plain_bins)
        ones = ConstantOfShape<value = float[1] {{1}}>(bins_shape)
        frame = CumSum(ones, frame_axis)
        tooth = Mod<fmod = 1>(frame, period)
        "{bins}" = Sum(plain_bins, tooth, period)
    }}""")
    for node in reversed(sawtooth.node):
        model.graph.node.insert(place + 1, node)
    model.graph.initializer.extend(sawtooth.initializer)
    onnx.save(model, target)


def kokoro_errors(installed: Installation, options: argparse.Namespace, lengths: list[int]) -> list[float]:
    """Weft's relative errors against ONNX Runtime on the CPU."""
    steady_copy(options.kokoro, steady := options.work / "steady_kokoro.onnx")
    calls = [sentence(steady, tokens, options.speed) for tokens in lengths]
    expected, got = (
        [result["output"] for result in perform(installed, package, calls, {"executionProviders": [provider]}, 0)]
        for package, provider in ((installed.ort, "cpu"), (installed.weft_package, "webgpu"))
    )
    return [
        float(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)) if ours.shape == theirs.shape else np.inf
        for theirs, ours in zip(expected, got, strict=True)
    ]


def time_kokoro(installed: Installation, options: argparse.Namespace) -> list[Json]:
    """Each sentence is spoken once, as in an app, so every timed run meets sizes that are new."""
    lengths = FIRST_SENTENCES + NEW_SENTENCES
    calls = [sentence(options.kokoro.resolve(), tokens, options.speed) for tokens in lengths]
    ort, weft = (
        perform(installed, package, calls, {"executionProviders": ["webgpu"]}, 0)
        for package in (installed.ort, installed.weft_package)
    )
    is_right = all(error < KOKORO_TOLERANCE for error in kokoro_errors(installed, options, FIRST_SENTENCES[:3]))
    first = len(FIRST_SENTENCES)
    parts = {
        f"Kokoro, its first {first} sentences": slice(first),
        f"Kokoro, {len(NEW_SENTENCES)} more": slice(first, None),
    }
    results = []
    for name, part in parts.items():
        theirs, ours = (sum(call["ms"] for call in runner[part]) for runner in (ort, weft))
        results += pair(name, theirs, ours, is_right, on_gpu=True)
    return results


def main() -> int:
    parser = argparse.ArgumentParser("python -m bench.drop_in", description=__doc__)
    add = parser.add_argument
    add("--kokoro", type=Path, help="Kokoro's fp32 model.onnx, to time that too")
    add("--speed", type=float, default=1, help="Kokoro's speed, to give random weights a natural pace")
    add("--seconds", type=float, default=0.5, help="how long each helper is timed (default: %(default)s)")
    add("--pack", type=Path, help="take the programs from this folder, made by bench/pack")
    add("--work", type=Path, default=installation.CHECKOUT / "build/bench")
    add("--json", type=Path, help="where to write the results (default: WORK/drop_in.json)")
    options = parser.parse_args()
    options.work = options.work.resolve()
    options.work.mkdir(parents=True, exist_ok=True)
    installed = (
        installation.unpack(options.pack, options.work)
        if options.pack
        else installation.build_checkout(["ort", "weft-node"], False)
    )
    results = (time_kokoro(installed, options) if options.kokoro else []) + time_helpers(installed, options)
    report.write_json(results, options.json or options.work / "drop_in.json")
    print(drop_in_table(results))
    return int(any(result["status"] != "ok" for result in results))


if __name__ == "__main__":
    sys.exit(main())

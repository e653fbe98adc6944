"""Times prefill and decoding of q4f16 language models: bench/run generation --help"""

import argparse
import json
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

from . import builder_exports, decoder_graph, installation, llama_cpp, process, report
from .decoder_shapes import SHAPES
from .runners import baseline_of

Json = dict[str, Any]
STEPS = 32
PROMPTS = (512, 3968)
LEAST_COSINE, LEAST_INT8_COSINE = 0.999, 0.95
DESCRIPTION = "inputs.json"
STYLES = ("built", "traced", "all_logits")
RUNNERS = ("ort-chromium", "weft-chromium", "ort", "weft-node", "weft-cpu-cache", "weft-python")
WORKLOADS = (*(f"{shape}-{style}" for shape in SHAPES for style in STYLES), *builder_exports.MODELS)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("bench/run generation", allow_abbrev=False)
    add = parser.add_argument
    everything = [f"{shape}-{style}" for shape in ("qwen2_1.5b", "qwen2_0.5b") for style in STYLES]
    add("workloads", nargs="*", default=everything, help=f"any of {' '.join(WORKLOADS)}")
    add("--runners", default="ort-chromium,weft-chromium,ort,weft-node", help=f"any of {','.join(RUNNERS)}")
    add(
        "--prompts",
        default=",".join(map(str, PROMPTS)),
        help="their lengths; all_logits and builder take only the first (default: %(default)s)",
    )
    add("--rounds", type=int, default=3, help=f"timed generations of {STEPS} tokens (default: %(default)s)")
    add("--llama-bench", type=Path, help="also time this program of llama.cpp's")
    add("--pack", type=Path, help="take the programs from this folder, made by bench/pack")
    add("--work", type=Path, default=installation.CHECKOUT / "build/bench", help="keeps exports between calls")
    add("--json", type=Path, help="where to write the results")
    return parser


def tokens_for(workload: str, count: int) -> list[int]:
    shape = SHAPES.get(workload.rsplit("-", 1)[0])
    vocabulary = shape.vocabulary if shape else builder_exports.MODELS[workload][1]["vocab_size"]
    return [(i * i * 31 + i * 7) % vocabulary for i in range(count)]


def prompts_of(workload: str, prompts: Sequence[int]) -> list[int]:
    return list(prompts[:1] if workload.endswith(("-all_logits", "-builder")) else prompts)


def export(workload: str, folder: Path, prompts: Sequence[int], packages: Path) -> None:
    """Writes the model, how to drive it, and its f32 logits after each prompt and after the tokens that follow it."""
    prompts = prompts_of(workload, prompts)
    if (folder / DESCRIPTION).exists() and all((folder / f"reference.{prompt}.npy").exists() for prompt in prompts):
        return
    folder.mkdir(parents=True, exist_ok=True)
    model, tokens = folder / "model.onnx", tokens_for(workload, max(prompts) + STEPS)
    ends = [end for prompt in prompts for end in (prompt, prompt + STEPS)]
    if workload in builder_exports.MODELS:
        described = decoder_graph.describe(model, builder_exports.export(workload, folder, packages))
        logits = decoder_graph.last_logits(model, described, [tokens[:end] for end in ends])
    else:
        shape, style = workload.rsplit("-", 1)
        logits = export_qwen2(shape, style, model, tokens, ends)
        described = decoder_graph.describe(model, SHAPES[shape].head_size)
    for prompt, pair in zip(prompts, np.reshape(logits, (len(prompts), 2, -1)), strict=True):
        np.save(folder / f"reference.{prompt}.npy", pair)
    (folder / DESCRIPTION).write_text(json.dumps(described))


def export_qwen2(shape: str, style: str, path: Path, tokens: list[int], ends: list[int]) -> list[Any]:
    """Gives PyTorch's logits after each of these numbers of tokens."""
    import torch

    from . import decoders

    model = decoders.random_qwen2(shape, torch.float16)
    if style == "traced":
        decoders.export_traced(model, path, all_logits=False)
    else:
        # ONNX Runtime's model builder gives WebGPU this level, which allows int8 activations.
        decoders.export_built(model, path, all_logits=style == "all_logits", accuracy_level=4)
    with torch.no_grad():
        hidden = model.float().model(torch.tensor([tokens], device=model.device), use_cache=False).last_hidden_state
        return list(model.lm_head(hidden[0, [end - 1 for end in ends]]).cpu().numpy())


def least_cosine(logits: Path, reference: Path) -> float:
    expected = np.load(reference).astype(np.float64)
    got = np.fromfile(logits, np.float16).reshape(expected.shape).astype(np.float64)
    return float((np.vecdot(got, expected) / np.linalg.norm(got, axis=1) / np.linalg.norm(expected, axis=1)).min())


def shortfall(tokens: list[int], reference: Path) -> float:
    """How far the tokens lie below the likeliest, in spreads of the logits."""
    logits = np.load(reference)
    return float(((logits.max(axis=1) - logits[np.arange(len(tokens)), tokens]) / logits.std(axis=1)).max())


def is_right(result: Json, peer: Json | None) -> bool:
    """A file that allows int8 activations may be as far from f32 as ONNX Runtime is with it."""
    least = min(LEAST_COSINE, max(peer.get("cosine", 1), LEAST_INT8_COSINE)) if peer else LEAST_COSINE
    # Random weights give near ties, which the error that is allowed can decide.
    return bool(result.get("cosine", 1) >= least and result.get("shortfall", 0) <= 2 * np.sqrt(2 * (1 - least)))


def measure(runner: str, folder: Path, found: installation.Installation, request: Json) -> list[Json]:
    request = request | json.loads((folder / DESCRIPTION).read_text())
    request |= {
        "folder": folder,
        "model": folder / "model.onnx",
        "logits": folder / runner,
        "cache": "cpu" if runner == "weft-cpu-cache" else "gpu-buffer",
        "steps": STEPS,
        "tokens": tokens_for(folder.name, max(request["prompts"]) + STEPS),
    }
    command, environment = found.command(runner, "generation.mjs", request), found.node_environment
    if runner == "weft-python":
        command = [sys.executable, str(Path(__file__).with_name("python_generation.py")), command[-1]]
        environment = environment | {"PYTHONPATH": str(found.weft_python)}
    try:
        with tempfile.TemporaryDirectory() as cache:
            finished = process.run(command, environment | process.cold(cache), timeout=300)
    except process.RunFailed as failure:
        return [{"status": "FAILED", "failure": str(failure)}]
    results: list[Json] = json.loads(finished.stdout.splitlines()[-1])
    for result in results:
        reference = folder / f"reference.{result['prompt']}.npy"
        if "tokens" in result:
            result["shortfall"] = shortfall(result.pop("tokens"), reference)
        else:
            result["cosine"] = least_cosine(Path(result.pop("logits")), reference)
    return results


def table_row(result: Json) -> str:
    stats = result.get("stats", {})
    cells = [result["workload"], result["runner"], result.get("prompt", "-")]
    cells += [f"{result[key]:.2f}" if key in result else "-" for key in ("prefill_ms", "decode_ms", "generate_ms")]
    cells += [f"{result['cosine']:.6f}" if "cosine" in result else "-", stats.get("dispatches", "-")]
    cells += [round(stats[key] / 2**20) if stats else "-" for key in ("weightBytes", "peakBytes")]
    cells += [result.get("host_mib", "-"), result.get("failure", result.get("status", "unchecked"))]
    return "| " + " | ".join(map(str, cells)) + " |"


def main() -> int:
    options = make_parser().parse_args()
    work, runners = options.work.resolve(), options.runners.split(",")
    prompts = [int(length) for length in options.prompts.split(",")]
    if unknown := {*options.workloads, *runners} - {*WORKLOADS, *RUNNERS}:
        make_parser().error(f"'{min(unknown)}' is no workload or runner")
    parts = sorted({"weft-node" if runner == "weft-cpu-cache" else runner for runner in runners})
    needs_exporters = bool(options.llama_bench or {*options.workloads} & {*builder_exports.MODELS})
    found = (
        installation.unpack(options.pack, work) if options.pack else installation.build_checkout(parts, needs_exporters)
    )
    shapes = sorted({name.rsplit("-", 1)[0] for name in options.workloads if options.llama_bench} & {*SHAPES})
    packages = found.python_packages
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        jobs = [pool.submit(export, name, work / name, prompts, packages) for name in options.workloads]
        jobs += [pool.submit(llama_cpp.write_gguf, SHAPES[shape], work / f"{shape}.gguf", packages) for shape in shapes]
        for job in jobs:
            job.result()

    print(
        "| Model | Runner | Prompt | Prefill, ms | Token | generate | Cosine | Dispatches | Weights | Peak | Host | |"
    )
    results: list[Json] = []

    def show(workload: str, runner: str, rows: list[Json]) -> None:
        for row in rows:
            key = (workload, baseline_of(runner), row.get("prompt"))
            peer = next((r for r in results if (r["workload"], r["runner"], r.get("prompt")) == key), None)
            if runner in RUNNERS and "status" not in row:
                row["status"] = "ok" if is_right(row, None if workload.endswith("traced") else peer) else "WRONG"
            results.append(row | {"workload": workload, "runner": runner})
            print(table_row(results[-1]))
        report.write_json(results, options.json or work / "generation.json")

    for workload in options.workloads:
        request = {"prompts": prompts_of(workload, prompts), "rounds": options.rounds}
        for runner in runners:
            show(workload, runner, measure(runner, work / workload, found, request))
        # At once, since a host's speed drifts. It needs the pack's Vulkan loader too.
        if (shape := workload.rsplit("-", 1)[0]) in shapes:
            shapes.remove(shape)
            model = work / f"{shape}.gguf"
            show(
                shape,
                "llama.cpp",
                llama_cpp.measure(options.llama_bench, model, prompts, STEPS, found.node_environment),
            )
    return int(any(result["status"] != "ok" for result in results if result["runner"].startswith("weft")))


if __name__ == "__main__":
    sys.exit(main())

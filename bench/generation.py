"""Times prefill and decoding of q4f16 language models: bench/run generation --help"""

import argparse
import json
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

from . import installation, llama_cpp, process, report
from .decoder_shapes import SHAPES

Json = dict[str, Any]
STEPS = 32
PROMPTS = (512, 3968)
LEAST_COSINE = 0.999
STYLES = ("built", "traced", "all_logits")
RUNNERS = ("ort-chromium", "weft-chromium", "ort", "weft-node", "weft-cpu-cache", "weft-python")


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("bench/run generation", allow_abbrev=False)
    add = parser.add_argument
    everything = [f"{shape}-{style}" for shape in ("qwen2_1.5b", "qwen2_0.5b") for style in STYLES]
    add("workloads", nargs="*", default=everything, help=f"SHAPE-STYLE, of {', '.join(SHAPES)} and {', '.join(STYLES)}")
    add("--runners", default="ort-chromium,weft-chromium,ort,weft-node", help=f"any of {','.join(RUNNERS)}")
    add(
        "--prompts",
        default=",".join(map(str, PROMPTS)),
        help="their lengths; all_logits takes only the first (default: %(default)s)",
    )
    add("--rounds", type=int, default=3, help=f"timed generations of {STEPS} tokens (default: %(default)s)")
    add("--llama-bench", type=Path, help="also time this program of llama.cpp's; needs the Python package gguf")
    add("--pack", type=Path, help="take the programs from this folder, made by bench/pack")
    add("--work", type=Path, default=installation.CHECKOUT / "build/bench", help="keeps exports between calls")
    add("--json", type=Path, help="where to write the results")
    return parser


def tokens_for(shape: str, count: int) -> list[int]:
    return [(i * i * 31 + i * 7) % SHAPES[shape].vocabulary for i in range(count)]


def export(workload: str, folder: Path, prompts: list[int]) -> None:
    """Writes the model, and PyTorch's f32 logits after each prompt and after the tokens that follow it."""
    if all((folder / f"reference.{prompt}.npy").exists() for prompt in prompts):
        return
    import torch

    from . import decoders

    shape, style = workload.rsplit("-", 1)
    folder.mkdir(parents=True, exist_ok=True)
    model = decoders.random_qwen2(shape, torch.float16)
    if style == "traced":
        decoders.export_traced(model, folder / "model.onnx", all_logits=False)
    else:
        # ONNX Runtime's model builder gives WebGPU this level, which allows int8 activations.
        decoders.export_built(model, folder / "model.onnx", all_logits=style == "all_logits", accuracy_level=4)
    with torch.no_grad():
        ids = torch.tensor([tokens_for(shape, max(prompts) + STEPS)], device=model.device)
        hidden = model.float().model(ids, use_cache=False).last_hidden_state[0]
        for prompt in prompts:
            logits = model.lm_head(hidden[[prompt - 1, prompt + STEPS - 1]])
            np.save(folder / f"reference.{prompt}.npy", logits.cpu().numpy())


def least_cosine(logits: Path, reference: Path) -> float:
    expected = np.load(reference).astype(np.float64)
    got = np.fromfile(logits, np.float16).reshape(expected.shape).astype(np.float64)
    return float((np.vecdot(got, expected) / np.linalg.norm(got, axis=1) / np.linalg.norm(expected, axis=1)).min())


def are_likeliest(tokens: list[int], reference: Path) -> bool:
    """Within the error that the least cosine allows, since random weights give near ties."""
    logits = np.load(reference)
    margins = 2 * np.sqrt(2 * (1 - LEAST_COSINE)) * logits.std(axis=1)
    return bool((logits[np.arange(len(tokens)), tokens] >= logits.max(axis=1) - margins).all())


def measure(runner: str, shape: str, folder: Path, found: installation.Installation, request: Json) -> list[Json]:
    sizes = SHAPES[shape]
    request = request | {"layers": sizes.layers, "key_heads": sizes.key_heads, "head_size": sizes.head_size}
    request |= {
        "folder": folder,
        "model": folder / "model.onnx",
        "logits": folder / runner,
        "cache": "cpu" if runner == "weft-cpu-cache" else "gpu-buffer",
        "steps": STEPS,
        "tokens": tokens_for(shape, max(request["prompts"]) + STEPS),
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
            is_right = are_likeliest(result.pop("tokens"), reference)
        else:
            result["cosine"] = least_cosine(Path(result.pop("logits")), reference)
            is_right = result["cosine"] >= LEAST_COSINE and result.get("generate_agrees", True)
        result["status"] = "ok" if is_right else "WRONG"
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
    known = [f"{shape}-{style}" for shape in SHAPES for style in STYLES]
    if unknown := {*options.workloads, *runners} - {*known, *RUNNERS}:
        make_parser().error(f"'{min(unknown)}' is no workload or runner")
    parts = sorted({"weft-node" if runner == "weft-cpu-cache" else runner for runner in runners})
    found = installation.unpack(options.pack, work) if options.pack else installation.build_checkout(parts, False)
    shapes = sorted({workload.rsplit("-", 1)[0] for workload in options.workloads}) if options.llama_bench else []
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        jobs = [pool.submit(export, workload, work / workload, prompts) for workload in options.workloads]
        jobs += [pool.submit(llama_cpp.write_gguf, SHAPES[shape], work / f"{shape}.gguf") for shape in shapes]
        for job in jobs:
            job.result()

    print(
        "| Model | Runner | Prompt | Prefill, ms | Token | generate | Cosine | Dispatches | Weights | Peak | Host | |"
    )
    results: list[Json] = []

    def show(workload: str, runner: str, rows: list[Json]) -> None:
        for row in rows:
            results.append(row | {"workload": workload, "runner": runner})
            print(table_row(results[-1]))
        report.write_json(results, options.json or work / "generation.json")

    for workload in options.workloads:
        shape, style = workload.rsplit("-", 1)
        request = {"prompts": prompts[:1] if style == "all_logits" else prompts, "rounds": options.rounds}
        for runner in runners:
            show(workload, runner, measure(runner, shape, work / workload, found, request))
    for shape in shapes:
        show(shape, "llama.cpp", llama_cpp.measure(options.llama_bench, work / f"{shape}.gguf", prompts, STEPS))
    return int(any(result["status"] != "ok" for result in results if result["runner"].startswith("weft")))


if __name__ == "__main__":
    sys.exit(main())

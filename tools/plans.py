"""Records every plan and shader of a corpus for three devices, without a GPU, and compares two records.

    tools/plans record before build/bench CASES...
    (change the compiler)
    tools/plans record after build/bench CASES...
    tools/plans diff before after

A corpus is every model under the given folders: the benchmark's exports, weightless copies, graphs whose external
data is missing, or test cases, which are compiled for their first inputs. A decoder is compiled for a prompt and for a
token.
"""

import argparse
import difflib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

ROOT = Path(__file__).resolve().parents[1]
RECORDS = ROOT / "build/plans"
PROFILES = {"default": "default", "phone": "phone", "h100": str(ROOT / "tools/h100.json")}
DECODER_CALLS = {"prompt": (512, 0), "token": (1, 512)}


def case_inputs(graph: onnx.GraphProto, data_set: Path, scratch: Path) -> Iterator[str]:
    weights = {weight.name for weight in graph.initializer}
    for i, value in enumerate(value for value in graph.input if value.name not in weights):
        file = Path(tempfile.mkdtemp(dir=scratch)) / "input.npy"
        np.save(file, numpy_helper.to_array(onnx.load_tensor(data_set / f"input_{i}.pb")))
        yield f"--input={value.name}={file}"


def free_size(name: str, tokens: int, past: int) -> int:
    if "total" in name or "+" in name:
        return past + tokens
    return past if "past" in name else 1 if "batch" in name else 128 if "dim" in name else tokens


def calls(model: Path, scratch: Path) -> dict[str, list[str]]:
    """The options of each call to record, by a suffix for its name."""
    graph = onnx.load(model, load_external_data=False).graph
    if (data_set := model.with_name("test_data_set_0")).is_dir():
        return {"": list(case_inputs(graph, data_set, scratch))}
    free = sorted({dim.dim_param for value in graph.input for dim in value.type.tensor_type.shape.dim} - {""})
    sizes = DECODER_CALLS if any("past" in name for name in free) else {"": (128, 0)}
    return {call: [f"--dim={name}={free_size(name, *sizes[call])}" for name in free] for call in sizes}


def record(options: argparse.Namespace) -> int:
    if not options.program:
        subprocess.run([ROOT / "tools/build", "native", "weft"], check=True)
    folder = RECORDS / options.name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)

    def inspect(model: Path, call: str, arguments: list[str], profile: str) -> None:
        name = ".".join(filter(None, [model.parent.name if model.stem == "model" else model.stem, call, profile]))
        for stage in ("plan", "wgsl"):
            command = [options.program or ROOT / "build/native/weft", "inspect", model, "--stage", stage]
            done = subprocess.run(
                [*command, "--profile", PROFILES[profile], *arguments], capture_output=True, text=True
            )
            (folder / f"{name}.{stage}").write_text(done.stderr if done.returncode else done.stdout)

    start = time.monotonic()
    models = sorted(model for place in options.folders for model in place.rglob("*.onnx"))
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        jobs = [
            pool.submit(inspect, model, call, arguments, profile)
            for model in models
            for call, arguments in calls(model, Path(scratch)).items()
            for profile in PROFILES
        ]
        for job in jobs:
            job.result()
    print(f"{len(jobs)} plans of {len(models)} models in {time.monotonic() - start:.0f} s: {folder}")
    return 0


def lines_of(file: Path) -> list[str]:
    """Without the numbers of nodes, which any pass may shift."""
    return re.sub(r"(%|scratch)\d+", r"\1", file.read_text()).splitlines(keepends=True) if file.exists() else []


def census(lines: list[str]) -> Counter[str]:
    """A plan's kernels by kind, or the number of distinct shaders."""
    found = (re.match(r"\d+: (\w+)|// Kernel \d+: \w+()\n", line) for line in lines)
    return Counter(match[1] or "shaders" for match in found if match)


def diff(options: argparse.Namespace) -> int:
    names = sorted({file.name for side in (options.old, options.new) for file in (RECORDS / side).glob(options.only)})
    changed = 0
    for name in names:
        old, new = lines_of(RECORDS / options.old / name), lines_of(RECORDS / options.new / name)
        if old == new:
            continue
        changed += 1
        before, after = census(old), census(new)
        counts = [f"{kind} {before[kind]} -> {after[kind]}" for kind in before | after if before[kind] != after[kind]]
        print(f"{name}: {', '.join(counts) or 'the same counts'}")
        if options.lines:
            sys.stdout.writelines(difflib.unified_diff(old, new, options.old, options.new, n=1))
    print(f"{changed} of {len(names)} files differ")
    return int(changed > 0)


def main() -> int:
    parser = argparse.ArgumentParser("tools/plans", description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    recording = commands.add_parser("record", help="write build/plans/NAME")
    recording.add_argument("name")
    recording.add_argument("folders", nargs="+", type=Path)
    recording.add_argument("--program", type=Path, help="another build of the command")
    comparing = commands.add_parser("diff", help="compare two records; the status is 1 if they differ")
    comparing.add_argument("old")
    comparing.add_argument("new")
    comparing.add_argument("--only", default="*", help="a pattern of file names, such as 'resnet*.plan'")
    comparing.add_argument("--lines", action="store_true", help="show the lines that differ")
    options = parser.parse_args()
    return record(options) if options.command == "record" else diff(options)


if __name__ == "__main__":
    sys.exit(main())

"""Exports the workloads that the work folder lacks, side by side."""

import hashlib
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .workload import Workload


def recipe_digest() -> str:
    names = "architectures", "birefnet", "deformable", "export", "swin"
    sources = (Path(__file__).with_name(f"{name}.py").read_bytes() for name in names)
    return hashlib.sha256(b"".join(sources)).hexdigest()


def export(workload: Workload, work: Path, packages: Path) -> str | None:
    """Returns what went wrong, if anything did."""
    stamp = workload.folder / "stamp"
    if stamp.exists() and stamp.read_text() == recipe_digest():
        return None
    shutil.rmtree(workload.folder, ignore_errors=True)
    workload.folder.mkdir(parents=True)
    start = time.monotonic()
    search_path = os.pathsep.join([os.environ["PYTHONPATH"], str(packages)])
    done = subprocess.run(
        [sys.executable, "-W", "ignore", "-m", "bench.export", workload.name, work],
        env=os.environ | {"PYTHONPATH": search_path, "OMP_NUM_THREADS": "2"},
        capture_output=True,
        text=True,
    )
    if done.returncode != 0:
        return f"export ended with status {done.returncode}: {done.stderr.strip()[-1000:]}"
    stamp.write_text(recipe_digest())
    print(f"exported {workload.name} in {time.monotonic() - start:.0f} s", file=sys.stderr)
    return None


def export_all(
    workloads: list[Workload], work: Path, packages: Path, when_done: Callable[[Workload], None] = lambda _: None
) -> list[str | None]:
    def task(workload: Workload) -> str | None:
        if (failure := export(workload, work, packages)) is None:
            when_done(workload)
        return failure

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(task, workloads))

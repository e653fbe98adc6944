"""Runs a program under test, and watches its memory."""

import os
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


class RunFailed(Exception):
    pass


@dataclass
class Finished:
    stdout: str
    host_mib: int


def run(command: Sequence[str | Path], environment: dict[str, str], timeout: float) -> Finished:
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+", errors="replace") as stderr:
        try:
            child = subprocess.Popen(command, env=os.environ | environment, stdout=stdout, stderr=stderr)
        except OSError as cause:
            raise RunFailed(str(cause)) from cause
        watchdog = threading.Timer(timeout, child.kill)
        watchdog.daemon = True
        watchdog.start()
        _, status, usage = os.wait4(child.pid, 0)  # Unlike wait(), this tells the child's own peak memory.
        child.returncode = os.waitstatus_to_exitcode(status)
        timed_out = watchdog.finished.is_set()
        watchdog.cancel()
        stdout.seek(0)
        stderr.seek(0)
        if child.returncode != 0:
            ending = f"stopped after {timeout:g} s" if timed_out else f"exit status {child.returncode}"
            raise RunFailed(f"{ending}: {(stderr.read().strip() or stdout.read().strip())[-1500:]}")
        return Finished(stdout.read(), usage.ru_maxrss // 1024)


@contextmanager
def gpu_memory_samples() -> Iterator[list[int]]:
    """Yields a list that afterwards holds the MiB in use on the first NVIDIA GPU meanwhile. Empty without one."""
    samples: list[int] = []
    if not shutil.which("nvidia-smi"):
        yield samples
        return
    query = ["--id=0", "--query-gpu=memory.used", "--format=csv,noheader,nounits", "--loop-ms=50"]
    with subprocess.Popen(["nvidia-smi", *query], stdout=subprocess.PIPE, text=True) as watcher:
        try:
            yield samples
        finally:
            watcher.terminate()
            samples += [int(line) for line in watcher.communicate()[0].splitlines() if line.isdigit()]

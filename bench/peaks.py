"""Samples the memory of running processes: the host's on Linux, and the GPU's where NVIDIA's driver and its Python
package nvidia-ml-py are installed."""

import contextlib
import functools
import importlib
import re
import threading
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Peaks:
    host_mib: int | None = None
    gpu_mib: int | None = None


_watched: dict[int, Peaks] = {}


def _sample_host() -> None:
    """The peak that wait4 reports will not do, since it starts at that of the parent."""
    while True:
        for pid, peaks in list(_watched.items()):
            with contextlib.suppress(OSError):
                if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
                    peaks.host_mib = int(found[1]) >> 10
        time.sleep(0.05)


def _sample_gpu() -> None:
    try:
        nvml = importlib.import_module("pynvml")
        nvml.nvmlInit()
        gpu = nvml.nvmlDeviceGetHandleByIndex(0)
    except Exception:  # The package's own errors have no base class to name without it.
        return
    while True:
        for process in nvml.nvmlDeviceGetGraphicsRunningProcesses(gpu) if _watched else []:
            if (peaks := _watched.get(process.pid)) and process.usedGpuMemory:
                peaks.gpu_mib = max(peaks.gpu_mib or 0, process.usedGpuMemory >> 20)
        time.sleep(0.1)


@functools.cache
def _start_sampling() -> None:
    for sample in (_sample_host, _sample_gpu):
        threading.Thread(target=sample, daemon=True).start()


def watch(pid: int) -> None:
    _watched[pid] = Peaks()
    _start_sampling()


def take(pid: int) -> Peaks:
    """Also ends the watch."""
    return _watched.pop(pid)

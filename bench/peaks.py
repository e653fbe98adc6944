"""Samples the GPU memory of processes, where NVIDIA's driver and its Python package nvidia-ml-py are installed."""

import functools
import importlib
import threading
import time

_peaks: dict[int, int] = {}


def _sample() -> None:
    try:
        nvml = importlib.import_module("pynvml")
        nvml.nvmlInit()
        gpu = nvml.nvmlDeviceGetHandleByIndex(0)
    except Exception:  # The package's own errors have no base class to name without it.
        return
    while True:
        for process in nvml.nvmlDeviceGetGraphicsRunningProcesses(gpu) if _peaks else []:
            if (peak := _peaks.get(process.pid)) is not None:
                _peaks[process.pid] = max(peak, process.usedGpuMemory or 0)
        time.sleep(0.1)


@functools.cache
def _start_sampling() -> None:
    threading.Thread(target=_sample, daemon=True).start()


def watch(pid: int) -> None:
    _peaks[pid] = 0
    _start_sampling()


def peak_mib(pid: int) -> int | None:
    """Also ends the watch."""
    return _peaks.pop(pid, 0) >> 20 or None

"""The ways to run a workload. Each use starts a process of its own."""

import json
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from . import check, process
from .installation import Installation
from .workload import OUTPUT, Workload

Json = dict[str, Any]
FROM_PYTHON = ("ort-capture", "ort-cpu", "weft-python", "weft-plugin")
RUNNERS = ("ort-chromium", "weft-chromium", "ort", "weft-node", "weft-native", *FROM_PYTHON)
HERE = Path(__file__).parent


def baseline_of(runner: str) -> str:
    """ONNX Runtime on the same host."""
    return "ort-chromium" if runner.endswith("chromium") else "ort"


@dataclass(frozen=True)
class Runner:
    name: str
    installation: Installation
    seconds: float
    timeout: float
    cold: bool = False
    options: Json | None = None  # Weft's own session options, in Node.

    @property
    def is_weft(self) -> bool:
        return self.name.startswith("weft")

    @property
    def is_native(self) -> bool:
        return self.name == "weft-native"

    @property
    def can_change_shapes(self) -> bool:
        return self.name not in (*FROM_PYTHON, "weft-native")

    def load(self, workload: Workload) -> Callable[[], Json]:
        """Loads the model and runs it once. What it returns then gives the times, the memory and the largest error."""
        if self.is_native:
            return self._load_native(workload)
        free_axes = json.loads(workload.free_axes_file.read_text())
        finish = self._session(workload, {"seconds": self.seconds, "freeAxes": free_axes})

        def measure() -> Json:
            result = finish()
            result["error"] = max(result.pop("errors"))
            return result

        return measure

    def profile(self, workload: Workload) -> Json:
        report: Json = json.loads(self._bench(workload, "--profile").stdout)
        return report

    def errors_without(self, workload: Workload, kernels: list[int]) -> list[float]:
        errors: list[float] = self._session(workload, {"skippedKernels": kernels})()["errors"]
        return errors

    def _load_native(self, workload: Workload) -> Callable[[], Json]:
        with tempfile.TemporaryDirectory() as folder:
            self._cli("run", workload, "--output-dir", folder)
            output = np.load(Path(folder, f"{OUTPUT}.npy"))

        def measure() -> Json:
            finished = self._bench(workload)
            report: Json = json.loads(finished.stdout)
            memory = {"host_mib": finished.host_mib, "gpu_mib": finished.gpu_mib}
            return report | memory | {"error": check.error(workload, output)}

        return measure

    def _session(self, workload: Workload, task: Json) -> Callable[[], Json]:
        found = self.installation
        folder = tempfile.TemporaryDirectory()
        request = task | {
            "model": workload.model,
            "inputs": [describe_input(path) for path in workload.inputs],
            "output": OUTPUT,
            "weft": self.options,
            "folder": folder.name,
            "runner": self.name,
        }
        program = found.command(self.name, "session.mjs", request)
        environment = self._environment()
        if self.name in FROM_PYTHON:
            program = [sys.executable, str(HERE / "python_session.py"), program[-1]]
            environment |= {"PYTHONPATH": str(found.ort_webgpu if self.name == "ort-capture" else found.weft_python)}
        if self.cold:
            environment |= process.cold(folder.name)
        paused = process.Paused(program, environment, self.timeout)
        paused.wait()

        def finish() -> Json:
            with folder:
                finished = paused.finish()
                result: Json = json.loads(finished.stdout.splitlines()[-1])
                outputs = (np.fromfile(y["file"], y["type"]).reshape(y["dims"]) for y in result.pop("outputs"))
                errors = [check.error(workload, output) for output in outputs]
            # A browser's memory is spread over processes that are not watched.
            memory = {"host_mib": finished.host_mib, "gpu_mib": finished.gpu_mib}
            return result | {"errors": errors} | ({} if self.name.endswith("chromium") else memory)

        return finish

    def _bench(self, workload: Workload, *options: str) -> process.Finished:
        return self._cli("bench", workload, "--json", "--seconds", str(self.seconds), *options)

    def _cli(self, command: str, workload: Workload, *options: str) -> process.Finished:
        found = self.installation
        program: list[str | Path] = [found.weft_native_cli] if self.is_native else [found.node, found.weft_node_cli]
        inputs = [word for path in workload.inputs for word in ("--input", f"{path.stem}={path}")]
        return process.run([*program, command, workload.model, *inputs, *options], self._environment(), self.timeout)

    def _environment(self) -> dict[str, str]:
        return self.installation.native_environment if self.is_native else self.installation.node_environment


def describe_input(path: Path) -> Json:
    array = np.load(path, mmap_mode="r")
    return {"name": path.stem, "type": array.dtype.name, "dims": array.shape, "file": path, "offset": array.offset}

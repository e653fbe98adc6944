"""The ways to run a workload. Each use starts a process of its own."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from . import check, process
from .installation import Installation
from .workload import OUTPUT, Workload

Json = dict[str, Any]
RUNNERS = ("ort", "weft-node", "weft-browser-like", "weft-native")


@dataclass(frozen=True)
class Runner:
    name: str
    installation: Installation
    seconds: float
    timeout: float

    @property
    def is_weft(self) -> bool:
        return self.name != "ort"

    @property
    def is_native(self) -> bool:
        return self.name == "weft-native"

    def measure(self, workload: Workload) -> Json:
        """Gives the times, the memory, and the largest error among the outputs seen."""
        with process.gpu_memory_samples() as samples:
            result = self._measure_native(workload) if self.is_native else self._measure_in_node(workload)
        return result | {"gpu_mib": max(samples, default=None)}

    def profile(self, workload: Workload) -> Json:
        report: Json = json.loads(self._bench(workload, "--profile").stdout)
        return report

    def errors_with_zeroed(self, workload: Workload, kernels: list[int]) -> list[float]:
        errors: list[float] = self._session(workload, {"zeroKernels": kernels})["errors"]
        return errors

    def _measure_native(self, workload: Workload) -> Json:
        with tempfile.TemporaryDirectory() as folder:
            self._cli("run", workload, "--output-dir", folder)
            error = check.error(workload, np.load(Path(folder, f"{OUTPUT}.npy")))
        finished = self._bench(workload)
        report: Json = json.loads(finished.stdout)
        return report | {"error": error, "host_mib": finished.host_mib}

    def _measure_in_node(self, workload: Workload) -> Json:
        result = self._session(workload, {"seconds": self.seconds})
        result["error"] = max(result.pop("errors"))
        return result

    def _session(self, workload: Workload, task: Json) -> Json:
        package = self.installation.weft_package if self.is_weft else self.installation.ort
        inputs = [describe_input(path) for path in workload.inputs]
        with tempfile.TemporaryDirectory() as folder:
            request = {"package": package, "model": workload.model, "inputs": inputs, "output": OUTPUT}
            argument = json.dumps(request | task | {"folder": folder}, default=str)
            finished = self._run([self.installation.node, Path(__file__).with_name("session.mjs"), argument])
            result: Json = json.loads(finished.stdout.splitlines()[-1])
            outputs = (
                np.fromfile(saved["file"], saved["type"]).reshape(saved["dims"]) for saved in result.pop("outputs")
            )
            errors = [check.error(workload, output) for output in outputs]
        return result | {"errors": errors, "host_mib": finished.host_mib}

    def _bench(self, workload: Workload, *options: str) -> process.Finished:
        return self._cli("bench", workload, "--json", "--seconds", str(self.seconds), *options)

    def _cli(self, command: str, workload: Workload, *options: str) -> process.Finished:
        found = self.installation
        program: list[str | Path] = [found.weft_native_cli] if self.is_native else [found.node, found.weft_node_cli]
        inputs = [word for path in workload.inputs for word in ("--input", f"{path.stem}={path}")]
        return self._run([*program, command, workload.model, *inputs, *options])

    def _run(self, command: list[str | Path]) -> process.Finished:
        environment = self.installation.native_environment if self.is_native else self.installation.node_environment
        if self.name == "weft-browser-like":
            environment = environment | {"WEFT_BROWSER_LIKE": "1"}
        return process.run(command, environment, self.timeout)


def describe_input(path: Path) -> Json:
    array = np.load(path, mmap_mode="r")
    return {"name": path.stem, "type": array.dtype.name, "dims": array.shape, "file": path, "offset": array.offset}

"""Tests the check itself: zeroing the output of any one heavy kernel must make it fail."""

from . import check
from .runners import Json, Runner
from .workload import Workload

HEAVY_KINDS = ("matmul", "attention")
KERNELS_PER_PROCESS = 16


def sabotage(runner: Runner, workload: Workload) -> list[Json]:
    """Gives each heavy kernel of the profile, with the error that zeroing it causes."""
    kernels = runner.profile(workload)["kernels"]
    heavy = [index for index, kernel in enumerate(kernels) if kernel["kind"].startswith(HEAVY_KINDS)]
    trials = []
    for start in range(0, len(heavy), KERNELS_PER_PROCESS):
        batch = heavy[start : start + KERNELS_PER_PROCESS]
        for index, error in zip(batch, runner.errors_with_zeroed(workload, batch), strict=True):
            trials.append(
                kernels[index] | {"index": index, "error": error, "noticed": not check.passes(workload, error)}
            )
    return trials

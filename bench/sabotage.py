"""Tests the check itself: skipping any one heavy kernel must make it fail."""

from . import check
from .runners import Json, Runner
from .workload import Workload

HEAVY_KINDS = ("matmul", "attention")


def sabotage(runner: Runner, workload: Workload) -> list[Json]:
    """Gives each heavy kernel of the profile, with the error that skipping it causes."""
    kernels = runner.profile(workload)["kernels"]
    heavy = [index for index, kernel in enumerate(kernels) if kernel["kind"].startswith(HEAVY_KINDS)]
    return [
        kernels[index] | {"index": index, "error": error, "noticed": not check.passes(workload, error)}
        for index, error in zip(heavy, runner.errors_without(workload, heavy), strict=True)
    ]

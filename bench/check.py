"""Compares an output with what ONNX Runtime computed on the CPU in f32."""

import math

import numpy as np
from numpy.typing import NDArray

from .workload import Workload

# Storing every tensor in f16 costs about 1.5e-3. The usual cosine of 0.999 is an error of 4.5e-2, under which
# a deep network can lose a whole layer.
LIMITS = {"f32": 1e-4, "f16": 5e-3}
# How much further than the average one element may be off.
OUTLIER_ALLOWANCE = 4


def error(workload: Workload, output: NDArray[np.floating]) -> float:
    """The relative error in the 2-norm, or in the max-norm where a few wrong elements would vanish in the mean."""
    reference = np.load(workload.reference).astype(np.float64)
    if output.shape != reference.shape or not np.isfinite(output).all():
        return math.inf
    difference = output - reference
    overall = np.linalg.norm(difference) / np.linalg.norm(reference)
    worst = np.abs(difference).max() / np.abs(reference).max()
    return float(max(overall, worst / OUTLIER_ALLOWANCE))


def passes(workload: Workload, found: float) -> bool:
    return found <= LIMITS[workload.precision]

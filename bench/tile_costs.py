"""Fits the costs of src/kernels/tile_table.inc to measured times."""

import math
from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import NDArray

from .sweep_model import Shape

Costs = NDArray[np.float64]  # fixed, per_product, per_result, per_depth


@dataclass(frozen=True)
class Tile:
    kernel: str
    rows: int
    columns: int
    rows_each: int
    columns_each: int
    step: int
    unrolled: int = 16

    def line(self, costs: Costs) -> str:
        sizes = "".join(f"{size:>{width}}" for size, width in zip(astuple(self)[1:], (5, 8, 10, 13, 5, 9), strict=True))
        return f"{self.kernel:<16}{sizes}{costs[0]:>6.1f}{costs[1]:>12.2e}{costs[2]:>11.2e}{costs[3]:>10.2e}"

    def load(self, shape: Shape, units: int) -> tuple[int, int]:
        """The results of the busiest unit, and the depth of each, as src/kernels/tuning.cpp counts them."""
        depth = math.ceil(shape.depth / self.step) * self.step
        row_tiles = shape.batch * math.ceil(shape.rows / self.rows)
        if shape.kind != "attention":
            workgroups = row_tiles * math.ceil(shape.columns / self.columns)
            return math.ceil(workgroups / units) * self.rows * self.columns, depth
        parts = math.ceil(shape.columns / (self.columns * 5 // 4))
        return math.ceil(row_tiles * parts / units) * self.rows, depth * (shape.columns + shape.columns // parts)


def estimate(costs: Costs, results: Costs, depth: Costs) -> Costs:
    return np.asarray(costs[0] + np.hypot(results * (costs[1] * depth + costs[2]), costs[3] * depth))


def fit(tile: Tile, microseconds: dict[Shape, float], units: int, fixed: float) -> Costs:
    """Minimises the squared relative error by pattern search, which a function of three numbers needs no more than."""
    results, depth = np.array([tile.load(shape, units) for shape in microseconds], np.float64).T
    times = np.array(list(microseconds.values()))

    def error(costs: Costs) -> float:
        return float(np.square(np.log(estimate(costs, results, depth) / times)).sum())

    per_product = (times / results / depth).min()
    best = np.array([fixed, per_product, per_product * 100, (times / depth).min()])
    moves = np.stack(np.meshgrid([0], *[[-1, 0, 1]] * 3), -1).reshape(-1, 4)
    for stride in np.geomspace(2, 1.005, 40):
        best = min((best * stride**move for move in moves), key=error)
    return best


def worth_keeping(times: dict[Tile, dict[Shape, float]], least_gain: float = 0.015) -> list[Tile]:
    """Each further tile means more shaders to compile, so it has to gain something in the mean over the shapes."""
    shapes = {shape for measured in times.values() for shape in measured}
    worst = {shape: 4 * max(measured.get(shape, 0) for measured in times.values()) for shape in shapes}

    def mean_log(tiles: list[Tile]) -> float:
        least = (min([worst[shape], *(times[tile].get(shape, math.inf) for tile in tiles)]) for shape in shapes)
        return sum(map(math.log, least)) / len(shapes)

    kept = list(times)
    while len(kept) > 1:
        fewer = min(([tile for tile in kept if tile != dropped] for dropped in kept), key=mean_log)
        if mean_log(fewer) - mean_log(kept) > least_gain:
            break
        kept = fewer
    return kept

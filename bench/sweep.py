"""Times candidate tiles on this GPU, and prints a class for src/kernels/tile_table.inc."""

import argparse
import json
import math
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from . import installation, sweep_model, tile_costs
from .oracle import ort_session
from .process import Paused, RunFailed
from .runners import Json, describe_input
from .sweep_model import Shape
from .tile_costs import Tile

MATRIX_TILES = [
    Tile("matmul_matrix", *sizes)
    for sizes in (
        *((256, 128, 64, 64, 32, 32), (128, 128, 64, 32, 32, 32), (128, 128, 64, 32, 64, 64)),
        *((128, 128, 32, 32, 32, 32), (128, 128, 32, 32, 64, 64), (128, 64, 32, 32, 32, 32)),
        *((128, 64, 32, 32, 64, 64), (128, 64, 32, 32, 64, 16), (64, 64, 32, 32, 32, 32)),
        *((64, 64, 32, 32, 64, 64), (64, 64, 16, 32, 64, 64), (32, 64, 16, 16, 64, 64)),
    )
]
PLAIN_TILES = [
    Tile("matmul_tiled", *sizes)
    for sizes in (
        *((128, 128, 8, 8, 16, 16), (128, 128, 8, 8, 8, 8), (128, 64, 8, 8, 16, 16), (128, 64, 8, 8, 16, 8)),
        *((128, 64, 8, 4, 16, 16), (64, 64, 8, 4, 16, 16), (64, 64, 4, 4, 16, 16), (64, 32, 4, 4, 16, 16)),
    )
] + [Tile("matmul_sliced", 4, 32, 4, 4, 4, 4)]
ATTENTION_TILES = [
    Tile("attention_matrix", queries, columns, 16, columns, keys, keys)
    for queries, columns, keys in ((64, 128, 16), (64, 128, 32), (128, 64, 16))
]
SAMPLES = 2048
Times = dict[Tile, dict[Shape, float]]


class Sweep:
    def __init__(self, installed: installation.Installation, options: argparse.Namespace) -> None:
        self.installed, self.options = installed, options

    def prepare(self, shapes: tuple[Shape, ...]) -> Json:
        """Writes the models, and gives samples of the right outputs."""
        sweep_model.write(shapes, np.float16, self.folder(shapes, "float16"))
        feeds = sweep_model.write(shapes, np.float32, self.folder(shapes, "float32"))
        session = ort_session(self.folder(shapes, "float32") / "model.onnx")
        outputs = zip(shapes, session.run(None, feeds), strict=True)
        return {shape.name: y.ravel()[np.arange(SAMPLES) * 1_000_003 % y.size] for shape, y in outputs}

    def folder(self, shapes: tuple[Shape, ...], dtype: str) -> Path:
        return Path(self.options.work, "sweep", f"{shapes[0].name}-{dtype}")

    def start(self, tile: Tile, shapes: tuple[Shape, ...]) -> Paused:
        """Plain tiles are timed as browsers run them. A tile that costs nothing is never split along the depth."""
        has_matrices = tile.kernel.endswith("matrix")
        folder = self.folder(shapes, "float16" if has_matrices else "float32")
        request = {
            "package": self.installed.weft_package,
            "model": folder / "model.onnx",
            "inputs": [describe_input(path) for path in folder.glob("*.npy")],
            "tileTable": f"class any 1\n{tile.line(np.zeros(4))}",
            "samples": SAMPLES,
        }
        command = [self.installed.node, Path(__file__).with_name("session.mjs"), json.dumps(request, default=str)]
        environment = self.installed.node_environment | {"WEFT_BROWSER_LIKE": "0" if has_matrices else "1"}
        return Paused(command, environment, self.options.timeout)

    def measure(self, tiles: list[Tile], shapes: tuple[Shape, ...], expected: Json) -> Times:
        """Sessions compile side by side, and are timed one at a time."""
        times: Times = defaultdict(dict)
        for first in range(0, len(tiles), self.options.jobs):
            wave = {tile: self.start(tile, shapes) for tile in tiles[first : first + self.options.jobs]}
            for process in wave.values():
                process.wait()
            for tile, process in wave.items():
                result = json.loads(process.finish().stdout.splitlines()[-1])
                for shape in shapes:
                    kernel = next(k for k in result["kernels"] if k["nodes"][0].startswith(f"{shape.name}/"))
                    right = expected[shape.name]
                    error = np.linalg.norm(np.array(result["samples"][shape.name], float) - right)
                    if not error <= 2e-3 * np.linalg.norm(right):
                        print(f"WRONG: {tile} on {shape.name}", file=sys.stderr)
                    elif kernel["kind"] == tile.kernel:
                        times[tile][shape] = kernel["milliseconds"] * 1000
                row = " ".join(f"{times.get(tile, {}).get(shape, math.nan):.0f}" for shape in shapes)
                print(f"{tile.line(np.zeros(4))[:66]}  load {result['load_ms']:.0f} ms, us: {row}", file=sys.stderr)
        return times


def table_lines(times: Times, units: int) -> list[str]:
    if not times:
        return []
    fixed = 0.8 * min(time for measured in times.values() for time in measured.values())
    return [tile.line(tile_costs.fit(tile, times[tile], units, fixed)) for tile in tile_costs.worth_keeping(times)]


def main() -> None:
    parser = argparse.ArgumentParser("bench/run sweep", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("vendor", help="as 'weft devices' prints it")
    add("units", type=int, help="how many multiprocessors, compute units or GPU cores the device has")
    add("--jobs", type=int, default=2, help="how many sessions are loaded at once (default: %(default)s)")
    add("--tiny", action="store_true", help="a trial of two tiles on small shapes, fit for a software GPU")
    add("--pack", type=Path, help="take the programs from this folder, made by bench/pack")
    add("--work", type=Path, default=installation.CHECKOUT / "build/bench", help="holds the models")
    add("--timeout", type=float, default=600, help="seconds until a process is stopped (default: %(default)s)")
    options = parser.parse_args()
    if min(options.units, options.jobs) < 1:
        parser.error("units and jobs must be at least 1")
    work = options.work.resolve()
    installed = installation.unpack(options.pack, work) if options.pack else installation.build_checkout(["weft-node"])
    sweep = Sweep(installed, options)
    products, attentions = sweep_model.PRODUCTS, sweep_model.ATTENTIONS
    families = [(MATRIX_TILES, products), (PLAIN_TILES, products), (ATTENTION_TILES, attentions)]
    if options.tiny:
        families = [(PLAIN_TILES[-1:], sweep_model.TINY_PRODUCTS), (ATTENTION_TILES[:1], sweep_model.TINY_ATTENTIONS)]
    with ThreadPoolExecutor() as pool:
        expected = {name: y for part in pool.map(sweep.prepare, {s for _, s in families}) for name, y in part.items()}
    lines = [f"class {options.vendor} {options.units}"]
    try:
        for tiles, shapes in families:
            print(*(shape.name for shape in shapes), file=sys.stderr)
            lines += table_lines(sweep.measure(tiles, shapes, expected), options.units)
    except RunFailed as failure:
        sys.exit(str(failure))
    print(*lines, sep="\n")


if __name__ == "__main__":
    main()

"""Writes, caches and reads cases in the layout of ONNX's backend tests."""

import fcntl
import hashlib
import inspect
import json
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

from bench.oracle import ort_session

Tensors = dict[str, np.ndarray]
F32_TOLERANCE = {"rtol": 1e-3, "atol": 1e-4}
USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CACHE = Path(os.environ.get("WEFT_CACHE") or USER_CACHE / "weft") / "test-cases"


def ort_outputs(session: onnxruntime.InferenceSession, feeds: Tensors) -> Tensors:
    return dict(zip((output.name for output in session.get_outputs()), session.run(None, feeds), strict=True))


def write_data_sets(case: Path, oracle: Path, runs: Sequence[Tensors], tolerance: dict[str, float]) -> None:
    """Stores each run's inputs with the outputs that the model `oracle` gives for them."""
    session = ort_session(oracle)
    for number, given in enumerate(runs):
        folder = case / f"test_data_set_{number}"
        folder.mkdir()
        feeds = {value.name: given[value.name] for value in session.get_inputs()}
        for role, tensors in (("input", feeds), ("output", ort_outputs(session, feeds))):
            for index, (name, array) in enumerate(tensors.items()):
                onnx.save_tensor(numpy_helper.from_array(array, name), folder / f"{role}_{index}.pb")
    (case / "data.json").write_text(json.dumps(tolerance))


def read_data_sets(case: Path) -> Iterator[tuple[Tensors, Tensors]]:
    """Yields the inputs and expected outputs of each run."""

    def read(folder: Path, role: str) -> Tensors:
        tensors = map(onnx.load_tensor, sorted(folder.glob(f"{role}_*.pb")))
        return {tensor.name: numpy_helper.to_array(tensor) for tensor in tensors}

    for folder in sorted(case.glob("test_data_set_*")):
        yield read(folder, "input"), read(folder, "output")


def cached(name: str, write: Callable[[Path], None]) -> Path:
    """Returns the case's folder. `write` fills it again when its source or a pinned version has changed."""
    sources = (*map(inspect.getfile, (write, ort_session)), __file__, Path(__file__).parents[1] / "requirements.txt")
    digest = hashlib.sha256(b"".join(Path(source).read_bytes() for source in sources)).hexdigest()
    case = CACHE / name
    stamp = case / "stamp"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != digest:
            shutil.rmtree(case, ignore_errors=True)
            case.mkdir()
            write(case)
            stamp.write_text(digest)
    return case

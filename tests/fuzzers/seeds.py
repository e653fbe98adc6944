"""python -m fuzzers.seeds FUZZER FOLDER: writes the valid files that a fuzzer starts from."""

import itertools
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from conformance.suites import SUITES
from fuzz.graph import Graph
from fuzz.steps import STEPS
from operators.test_formulas import FAMILIES

MAX_BYTES = 20_000


def with_small_inputs_as_constants(case):
    """Test cases feed their shapes, axes and scales as inputs, whose values the fuzzer cannot reach."""
    model = onnx.load(case / "model.onnx", load_external_data=False)
    for index, declared in list(enumerate(model.graph.input))[1:]:
        path = case / f"test_data_set_0/input_{index}.pb"
        if declared.type.HasField("tensor_type") and path.exists() and path.stat().st_size < 120:
            model.graph.initializer.append(onnx.load_tensor(path))
            model.graph.initializer[-1].name = declared.name
    return model


def random_graph(seed):
    graph = Graph(seed)
    graph.grow(STEPS, graph.random.randint(2, 5))
    return graph.finish()[0]


def formula_models():
    """These have the operators of other domains."""
    with tempfile.TemporaryDirectory() as folder:
        for name, write in itertools.chain.from_iterable(cases.items() for cases in FAMILIES.values()):
            write(Path(folder, name))
            yield with_small_inputs_as_constants(Path(folder, name))


def write_models(folder):
    cases = sorted({model.parent for suite in SUITES for model in suite.folder().glob("*/model.onnx")})
    models = [*map(with_small_inputs_as_constants, cases), *map(random_graph, range(100)), *formula_models()]
    for number, model in enumerate(models):
        if model.ByteSize() <= MAX_BYTES:
            (folder / f"{number}.onnx").write_bytes(model.SerializeToString())


def write_arrays(folder):
    layouts = itertools.product(["<f4", ">i8", "|b1", "<f2"], [(), (0,), (2, 3, 2)], "CF", [1, 2, 3])
    for number, (dtype, shape, order, version) in enumerate(layouts):
        with open(folder / f"{number}.npy", "wb") as file:
            np.lib.format.write_array(file, np.ones(shape, dtype, order), version=(version, 0))


if __name__ == "__main__":
    fuzzer, folder = sys.argv[1], Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    (write_arrays if fuzzer == "npy" else write_models)(folder)

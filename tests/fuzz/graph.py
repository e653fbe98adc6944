"""Grows a random ONNX graph node by node. ORT runs each node as it is added, so all values are known for every run."""

import random
from dataclasses import dataclass

import numpy as np
import onnxruntime
from models.case import ort_session
from onnx import TensorProto, helper, numpy_helper

RUNS = 3
MAX_ELEMENTS = 60_000
# Larger values would let rounding errors outgrow the tolerance.
MAX_MAGNITUDE = 200
SIZES = (1, 2, 3, 4, 5, 7, 8, 12, 17, 33, 64, 70)


class UnsuitableError(Exception):
    """The step does not fit the graph so far."""


def require(condition):
    if not condition:
        raise UnsuitableError


@dataclass
class Value:
    name: str
    runs: list[np.ndarray]
    # Whether every runtime computes the same bits. Only such values may be rounded, compared or sorted.
    is_exact: bool

    @property
    def dtype(self):
        return self.runs[0].dtype

    @property
    def rank(self):
        return self.runs[0].ndim

    @property
    def dims(self):
        """For each axis, its size in each run."""
        return list(zip(*(array.shape for array in self.runs), strict=True))

    def fixed(self, axis):
        require(len(set(self.dims[axis])) == 1)
        return self.dims[axis][0]


def fixed_dims(*sizes):
    return [(size,) * RUNS for size in sizes]


class Graph:
    """Its floats are float32 eighths, so that much is exact. A strict graph's have all the digits of `rounds_to`."""

    def __init__(self, seed, rounds_to=None, has_empty_axes=False):
        self.is_strict = rounds_to is not None
        self.real = rounds_to or np.float32
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.opset = self.random.choice((18, 21))
        self.nodes, self.inputs, self.constants, self.results = [], [], [], []
        self.free_dims = [tuple(self.random.choices(SIZES, k=RUNS)) for _ in range(2)]
        if has_empty_axes:
            self.free_dims[0] = (*self.free_dims[0][:1], 0, *self.free_dims[0][2:])
        self.has_empty_axes = has_empty_axes
        self.count = 0

    def name(self):
        self.count += 1
        return f"v{self.count}"

    def draw(self, shape, dtype, scale=1.0):
        if dtype != self.real:
            return np.asarray(self.numbers.integers(-16, 17, shape) / 2, dtype)
        if not self.is_strict:
            return np.asarray(self.numbers.integers(-16, 17, shape) / 8 * scale, dtype)
        # Few values, for ties. Products of the large ones overflow float16.
        values = [*self.numbers.normal(0, 3, 24), 0, 7, 21, 300, -300]
        return np.asarray(self.numbers.choice(values + [np.inf] * (self.random.random() < 0.15), shape), dtype)

    def input(self, dims, dtype=None):
        dtype = dtype or self.real
        shapes = [tuple(dim[run] for dim in dims) for run in range(RUNS)]
        require(max(np.prod(shape) for shape in shapes) <= MAX_ELEMENTS)
        runs = [self.draw(shape, dtype) for shape in shapes]
        self.inputs.append(Value(self.name(), runs, True))
        return self.inputs[-1]

    def any_input(self):
        choices = [*self.free_dims * 3, *fixed_dims(*SIZES[:-2])]
        dims = self.random.choices(choices, k=self.random.choice((1, 2, 3, 3, 4, 4)))
        return self.input(dims, self.random.choice((self.real,) * 6 + (np.int32, np.int64)))

    def constant(self, values, dtype=None):
        self.constants.append(Value(self.name(), [np.asarray(values, dtype)] * RUNS, True))
        return self.constants[-1]

    def ints(self, values):
        return self.constant(values, np.int64)

    def weight(self, *shape, scale=0.125):
        require(np.prod(shape) <= MAX_ELEMENTS)
        return self.constant(self.draw(shape, self.real, scale))

    def pick(self, *, real=True, exact=False, rank=range(7)):
        """An earlier value, usually a recent one."""
        pool = [
            value
            for value in self.inputs[:2] + self.results
            if (value.dtype == self.real or not real) and value.rank in rank and (value.is_exact or not exact)
        ]
        require(pool)
        return pool[max(len(pool) - 1 - int(self.random.expovariate(0.6)), 0)]

    def partner(self, x):
        """Something that broadcasts with x."""
        alike = [v for v in self.results if v.dtype == x.dtype and v.dims == x.dims[x.rank - v.rank :] and v is not x]
        if alike and self.random.random() < 0.5:
            return self.random.choice(alike)
        dims = [dim if self.random.random() < 0.7 else (1,) * RUNS for dim in x.dims[self.random.randint(0, x.rank) :]]
        if all(len(set(dim)) == 1 for dim in dims) and self.random.random() < 0.6:
            return self.constant(self.draw([dim[0] for dim in dims], x.dtype))
        return self.input(dims, x.dtype)

    def axis(self, x):
        require(x.rank > 0)
        return self.random.randrange(-x.rank, x.rank)

    def add(self, op_type, *inputs, outputs=1, exactness="never", bounded=True, captures=(), **attributes):
        """Its results are exact "never", if the inputs are ("kept"), or if they also have few "digits".

        Those that are "rounded" once, as IEEE 754 prescribes, are also exact in a strict graph.
        """
        names = [self.name() for _ in range(outputs)]
        node = helper.make_node(op_type, [x.name if x else "" for x in inputs], names, name=names[0], **attributes)
        given = list({x.name: x for x in (*inputs, *captures) if x}.values())
        try:
            session = ort_session(self.model([node], given, [], names).SerializeToString())
            quiet = onnxruntime.RunOptions()
            quiet.log_severity_level = 4
            runs = [session.run(None, {x.name: x.runs[run] for x in given}, quiet) for run in range(RUNS)]
        except Exception as error:
            raise UnsuitableError from error
        values = []
        for name, arrays in zip(names, zip(*runs, strict=True), strict=True):
            require(all(a.size <= MAX_ELEMENTS and a.ndim == arrays[0].ndim < 7 for a in arrays))
            is_real = arrays[0].dtype.kind == "f"
            if self.is_strict:
                # What a maximum or a sort makes of NaN differs between ORT's own kernels.
                require(
                    not is_real or (exactness in ("kept", "rounded") and not any(np.isnan(a).any() for a in arrays))
                )
                keeps = True
            else:
                require(not bounded or not is_real or all(np.all(np.abs(a) <= MAX_MAGNITUDE) for a in arrays))
                has_few_digits = all(np.all(a * 256.0 % 1 == 0) for a in [*arrays, *(a for x in given for a in x.runs)])
                keeps = exactness == "kept" or (exactness != "never" and has_few_digits)
            is_exact = not is_real or (keeps and all(x.is_exact for x in given))
            values.append(Value(name, list(arrays), is_exact))
        self.nodes.append(node)
        return values[0] if outputs == 1 else values

    def model(self, nodes, inputs, constants, outputs):
        def declare(x):
            dims = [dim[0] if len(set(dim)) == 1 else "n" + "_".join(map(str, dim)) for dim in x.dims]
            return helper.make_tensor_value_info(x.name, helper.np_dtype_to_tensor_dtype(x.dtype), dims)

        graph = helper.make_graph(
            nodes,
            "random",
            [declare(x) for x in inputs],
            [helper.make_empty_tensor_value_info(name) for name in outputs],
            [numpy_helper.from_array(x.runs[0], x.name) for x in constants],
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=10)

    def grow(self, steps, count):
        while len(self.inputs) < 2:
            self.attempt(lambda graph: graph.any_input() and None)
        while len(self.results) < count:
            self.attempt(self.random.choice(steps))

    def attempt(self, step):
        parts = (self.nodes, self.inputs, self.constants, self.results)
        sizes = [len(part) for part in parts]
        try:
            result = step(self)
            require(result is None or all(array.size for array in result.runs[:: 2 if self.has_empty_axes else 1]))
        except UnsuitableError:
            for part, size in zip(parts, sizes, strict=True):
                del part[size:]
            return
        if result is not None:
            self.results.append(result)

    def observed(self, x):
        """A Cast, which must see every step before it rounded."""
        if not self.is_strict or x.dtype.kind != "f":
            return x
        to = TensorProto.FLOAT if x.dtype == np.float16 else TensorProto.FLOAT16
        return self.add("Cast", x, to=to, exactness="kept")

    def finish(self):
        """The model, its inputs and its outputs, which are the results that nothing reads and a few more."""
        read = names_read(self.nodes)
        outputs = [self.observed(x) for x in self.results if x.name not in read or self.random.random() < 0.1]
        inputs = [x for x in self.inputs if x.name in read]
        constants = [x for x in self.constants if x.name in read]
        return self.model(self.nodes, inputs, constants, [x.name for x in outputs]), inputs, outputs


def names_read(nodes):
    inner = [names_read(attribute.g.node) for node in nodes for attribute in node.attribute if attribute.HasField("g")]
    return {name for node in nodes for name in node.input}.union(*inner)

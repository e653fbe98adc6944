"""Each step adds a few nodes to a graph and returns its result, or raises UnsuitableError."""

import numpy as np
from onnx import TensorProto, helper

from .graph import fixed_dims, require

STEPS = []
# Those that every runtime must compute to the same bits, whatever the values.
STRICT_STEPS = []
SMOOTH = "Sigmoid Tanh Erf Softplus Softsign Elu Selu Celu HardSigmoid HardSwish LeakyRelu Mish Sin Cos Atan Asinh Gelu"
REDUCTIONS = "Sum Mean Max Min L1 L2 SumSquare LogSumExp"


def step(function):
    STEPS.append(function)
    return function


def strict(function):
    STRICT_STEPS.append(function)
    return function


def one_of(g, words):
    return g.random.choice(words.split())


def shortest(x, axis):
    require(min(x.dims[axis]) > 0)
    return min(x.dims[axis])


def flag(g):
    return g.random.randint(0, 1)


@step
def smooth(g):
    return g.add(one_of(g, SMOOTH), g.pick())


@step
def of_positive(g):
    x = g.add("Add", g.add("Abs", g.pick()), g.constant(1, np.float32))
    return g.add(one_of(g, "Log Sqrt Reciprocal"), x) if flag(g) else g.add(one_of(g, "Div Pow"), x, g.weight(scale=1))


@strict
@step
def stepwise(g):
    return g.add(one_of(g, "Floor Ceil Round Sign Relu Abs Neg Not"), g.pick(real=False, exact=True), exactness="kept")


@strict
@strict
@strict
@strict
@step
@step
@step
def arithmetic(g):
    x = g.pick(real=False)
    operands = g.random.sample([x, g.partner(x)], 2)
    return g.add(one_of(g, "Add Add Sub Mul Mul Min Max"), *operands, exactness="rounded")


@strict
def quotient_or_root(g):
    x = g.pick()
    if flag(g):
        return g.add("Div", x, g.constant(g.random.choice((0.7, 3, 7)), x.dtype), exactness="rounded")
    return g.add("Sqrt", g.add("Abs", x, exactness="kept"), exactness="rounded")


@strict
@strict
def against_own_extreme(g):
    x = g.pick(rank=range(1, 7))
    shortest(x, axis := g.axis(x))
    extreme = g.add(one_of(g, "ReduceMax ReduceMin"), x, g.ints([axis]), exactness="kept")
    if flag(g):
        g.results.append(extreme)
    return g.add(one_of(g, "Equal Less Sub"), x, extreme, exactness="rounded")


@strict
def overflow_guard(g):
    x = g.pick()
    require(g.opset >= 20 or x.dtype == np.float32)
    return g.add("Where", g.add("IsInf", x), g.constant(60000, x.dtype), x, exactness="kept")


@strict
def recast(g):
    x = g.pick()
    other = g.add("Cast", x, to=g.random.choice((TensorProto.FLOAT16, TensorProto.FLOAT)), exactness="kept")
    return g.add(
        "CastLike", g.add("Mul", other, g.constant(0.7, other.dtype), exactness="rounded"), x, exactness="kept"
    )


@strict
def pool_indices(g):
    x = g.pick(rank=(3, 4))
    require(not any(np.isinf(array).any() for array in x.runs))
    return g.random.choice(g.add("MaxPool", x, outputs=2, exactness="kept", **window(g, x)))


def subgraph(g, op_type, x, y, arguments=(), passed=()):
    """Computes `x op_type y`. It has one step, since ORT skips the roundings between the steps of a graph."""
    result = g.name()
    nodes = [helper.make_node(op_type, [x, y], [result])]
    nodes += [helper.make_node("Identity", [name], [g.name()]) for name in passed]
    outputs = [helper.make_empty_tensor_value_info(node.output[0]) for node in reversed(nodes)]
    return helper.make_graph(nodes, result, arguments, outputs)


@strict
@step
def branch(g):
    x, tested = g.pick(real=False), g.pick(exact=True)
    y = g.partner(x)
    require(all(array.size for array in tested.runs))
    largest = g.add("ReduceMax", tested, keepdims=0, exactness="kept")
    condition = g.add("Greater", largest, g.constant(np.median([a.max() for a in tested.runs]), tested.dtype))
    branches = {f"{side}_branch": subgraph(g, op, x.name, y.name) for side, op in (("then", "Add"), ("else", "Mul"))}
    return g.add("If", condition, captures=(x, y), exactness="rounded", **branches)


@strict
@step
def loop(g):
    x = g.pick()
    y = g.partner(x)
    types = (TensorProto.INT64, TensorProto.BOOL, helper.np_dtype_to_tensor_dtype(x.dtype))
    arguments = [helper.make_tensor_value_info(g.name(), kind, [] if kind != types[2] else None) for kind in types]
    body = subgraph(g, "Add", arguments[2].name, y.name, arguments, passed=[arguments[1].name])
    return g.add(
        "Loop", g.ints(g.random.randint(0, 3)), g.constant(True), x, captures=(y,), body=body, exactness="rounded"
    )


@step
def integer_arithmetic(g):
    x = g.add("Cast", g.pick(real=False, exact=True), to=g.random.choice((TensorProto.INT32, TensorProto.INT64)))
    return g.add(one_of(g, "Div Mod BitwiseAnd BitwiseXor"), x, g.constant(g.random.choice((-3, 2, 5)), x.dtype))


@step
def cast(g):
    types = (TensorProto.BOOL, TensorProto.INT32, TensorProto.INT64, TensorProto.FLOAT, TensorProto.FLOAT)
    return g.add("Cast", g.pick(real=False, exact=True), to=g.random.choice(types), exactness="kept")


@strict
@strict
@step
def choose(g):
    x = g.pick(real=False, exact=True)
    y = g.partner(x)
    require(y.is_exact)
    condition = g.add(one_of(g, "Less Equal GreaterOrEqual"), x, y)
    return condition if flag(g) else g.add("Where", condition, g.partner(x), x, exactness="kept")


@strict
@step
@step
def transpose(g):
    x = g.pick(real=False, rank=range(2, 7))
    return g.add("Transpose", x, perm=g.random.sample(range(x.rank), x.rank), exactness="kept")


@step
@step
def reshape(g):
    x = g.pick(real=False)
    axis = g.axis(x) % x.rank
    if flag(g):
        middle, end = [-1], axis + 2
    else:
        middle, end = g.random.sample([-1, g.random.randint(1, 4)], 2), axis + 1
    shape = g.add("Concat", g.add("Shape", x, end=axis), g.ints(middle), g.add("Shape", x, start=end), axis=0)
    return g.add("Reshape", x, shape, exactness="kept")


@step
def expand(g):
    x = g.pick(real=False)
    x = g.add("Unsqueeze", x, g.ints([g.random.randint(0, x.rank)]), exactness="kept")
    if flag(g):
        return g.add("Tile", x, g.ints(g.random.choices((1, 1, 2, 3), k=x.rank)), exactness="kept")
    return g.add("Expand", x, g.add("Shape", g.pick(real=False), start=-2), exactness="kept")


@strict
@step
@step
def sliced(g):
    x = g.pick(real=False)
    start, end, stride = g.random.choice((0, 1, -2, -5)), g.random.choice((-1, 3, 9, 1 << 40)), g.random.randint(1, 3)
    if g.random.random() < 0.3:
        start, end, stride = end, g.random.choice((0, -4, -(1 << 40))), -stride
    return g.add("Slice", x, *(g.ints([n]) for n in (start, end, g.axis(x), stride)), exactness="kept")


@step
def split(g):
    x = g.pick(real=False)
    return g.random.choice(g.add("Split", x, outputs=2, axis=g.axis(x), num_outputs=2, exactness="kept"))


@strict
@step
def concat(g):
    x = g.pick(real=False)
    axis, dims = g.axis(x), x.dims
    dims[axis] = g.random.choice(g.free_dims + fixed_dims(1, 3, 4))
    parts = g.random.choices([x, g.input(dims, x.dtype)], k=g.random.choice((2, 2, 3, 10)))
    return g.add("Concat", *parts, axis=axis, exactness="kept")


@strict
@step
def pad(g):
    x = g.pick(real=False)
    axis, mode = g.axis(x), one_of(g, "constant constant edge reflect")
    most = min(shortest(x, axis) - 1, 3) if mode == "reflect" else 3
    amounts = [g.random.randint(0, most) for _ in range(2)]
    return g.add("Pad", x, g.ints(amounts), g.constant(flag(g), x.dtype), g.ints([axis]), mode=mode, exactness="kept")


@strict
@step
def gather(g):
    x = g.pick(real=False)
    axis = g.axis(x)
    size = shortest(x, axis)
    indices = g.numbers.integers(-size, size, g.random.choice(((), (3,), (2, 2))))
    return g.add("Gather", x, g.ints(indices), axis=axis, exactness="kept")


@step
def by_elements(g):
    x = g.pick()
    axis = g.axis(x)
    indices = g.add("Mod", g.input(x.dims, np.int64), g.ints(shortest(x, axis)))
    if flag(g):
        return g.add("GatherElements", x, indices, axis=axis, exactness="kept")
    reduction = one_of(g, "add max min")
    return g.add("ScatterElements", x, indices, g.input(x.dims), axis=axis, reduction=reduction, exactness="digits")


@step
def positions(g):
    x = g.pick()
    size = g.add("Gather", g.add("Shape", x), g.ints(-1))
    ramp = g.add("Cast", g.add("Range", g.ints(0), size, g.ints(1)), to=TensorProto.FLOAT, exactness="kept")
    return g.add("Sub", x, ramp, exactness="digits")


@step
def triangle(g):
    return g.add("Trilu", g.pick(rank=range(2, 7)), g.ints(g.random.randint(-2, 2)), upper=flag(g), exactness="kept")


@step
@step
def reduce(g):
    x, how = g.pick(rank=range(1, 7)), one_of(g, REDUCTIONS)
    axes = g.ints(g.random.sample(range(x.rank), g.random.randint(1, x.rank)))
    require(how != "Mean" or all(array.size for array in x.runs))  # ONNX leaves the mean of nothing undefined.
    return g.add("Reduce" + how, x, axes, keepdims=flag(g), exactness="kept" if how in ("Max", "Min") else "never")


@step
def running_sum(g):
    x = g.pick(real=False)
    return g.add("CumSum", x, g.ints(g.axis(x)), exclusive=flag(g), reverse=flag(g), exactness="digits")


@strict
@step
def ranking(g):
    x = g.pick(exact=True)
    axis = g.axis(x)
    length = shortest(x, axis)
    if flag(g):
        return g.add(one_of(g, "ArgMax ArgMin"), x, axis=axis, keepdims=flag(g), select_last_index=flag(g))
    count = g.ints([g.random.randint(1, length)])
    return g.random.choice(g.add("TopK", x, count, outputs=2, axis=axis, largest=flag(g), exactness="kept"))


@strict
@step
def data_dependent(g):
    x = g.pick(exact=True, rank=range(1, 5))
    where = g.add("NonZero", g.add("Greater", x, g.constant(0, x.dtype)))
    return where if flag(g) else g.add("GatherND", x, g.add("Transpose", where), exactness="kept")


@step
@step
def normalize(g):
    x = g.pick(rank=range(1, 7))
    kind = one_of(g, "Softmax LogSoftmax layer instance spelled")
    if kind == "layer":
        return g.add("LayerNormalization", x, g.weight(x.fixed(-1)), g.weight(x.fixed(-1)), epsilon=0.05)
    if kind == "instance":
        require(x.rank > 2)
        return g.add("InstanceNormalization", x, g.weight(x.fixed(1)), g.weight(x.fixed(1)), epsilon=0.05)
    if kind == "spelled":
        squares = g.add("ReduceMean", g.add("Mul", x, x), g.ints([g.axis(x)]))
        return g.add("Div", x, g.add("Sqrt", g.add("Add", squares, g.constant(0.05, np.float32))))
    return g.add(kind, x, axis=g.axis(x))


def linear(g, x, columns):
    y = g.add("MatMul", x, g.weight(x.fixed(-1), columns), exactness="digits")
    for op_type in g.random.sample(("Mul", "Add"), g.random.randint(0, 2)):
        y = g.add(op_type, y, g.weight(columns, scale=1) if flag(g) else g.partner(y), exactness="digits")
    return y


@step
def matmul(g):
    x = g.pick(real=False, rank=range(1, 6))
    other = g.input([*x.dims[: -2 * flag(g) or 0], x.dims[-1], g.random.choice(g.free_dims)], x.dtype)
    return g.add("MatMul", x, other, exactness="digits")


@step
def siblings(g):
    x = g.pick(rank=range(1, 6))
    return g.add("Concat", *(linear(g, x, g.random.choice((3, 40, 130))) for _ in range(2 + flag(g))), axis=-1)


@step
def attention(g):
    x = g.pick(rank=range(2, 5))
    size = g.random.choice((4, 10, 72))
    query, key = linear(g, x, size), linear(g, x, size)
    swapped = [*range(x.rank - 2), x.rank - 1, x.rank - 2]
    scores = g.add("MatMul", query, g.add("Transpose", key, perm=swapped))
    weights = g.add("Softmax", g.add("Add", scores, g.partner(scores)) if flag(g) else scores)
    return g.add("MatMul", weights, x if flag(g) else linear(g, x, size))


@step
def einsum(g):
    x = g.pick(rank=range(1, 5))
    left = "abcd"[: x.rank]
    right = g.random.sample(left, g.random.randint(1, x.rank))
    result = g.random.sample(left + "e", g.random.randint(1, x.rank + 1))
    other = g.input([x.dims[left.index(letter)] for letter in right] + fixed_dims(3))
    return g.add("Einsum", x, other, equation=f"{left},{''.join(right)}e->{''.join(result)}", exactness="digits")


@step
def quantized(g):
    x = g.pick(exact=True, rank=range(2, 5))
    levels, scale, zero = g.add("DynamicQuantizeLinear", x, outputs=3)
    if flag(g):
        return g.add("DequantizeLinear", levels, scale, zero)
    columns = g.random.choice((3, 40, 130))
    weight = g.constant(g.numbers.integers(0, 256, (x.fixed(-1), columns)), np.uint8)
    sums = g.add("MatMulInteger", levels, weight, zero, g.constant(g.random.randint(120, 136), np.uint8))
    real = g.add("Cast", sums, to=TensorProto.FLOAT, bounded=False)
    return g.add("Mul", real, g.add("Mul", scale, g.weight(columns, scale=0.002)))


def window(g, x):
    kernel = g.random.choices((1, 2, 3), k=x.rank - 2)
    pads = [g.random.randrange(size) for size in kernel * 2]
    require(all(min(dim) + pads[i] + pads[i + len(kernel)] >= kernel[i] for i, dim in enumerate(x.dims[2:])))
    return {"kernel_shape": kernel, "pads": pads, "strides": g.random.choices((1, 1, 2), k=len(kernel))}


@step
@step
def convolution(g):
    x = g.pick(rank=(3, 4, 5))
    channels, attributes = x.fixed(1), window(g, x)
    group = g.random.choice([n for n in (1, 1, 2, channels) if channels % n == 0])
    each, kernel = g.random.choice((1, 3, 8, 20)), attributes["kernel_shape"]
    if g.random.random() < 0.3:
        op_type, weight = "ConvTranspose", g.weight(channels, each, *kernel)
    else:
        op_type, weight = "Conv", g.weight(group * each, channels // group, *kernel)
    bias = g.weight(group * each) if flag(g) else None
    return g.add(op_type, x, weight, bias, group=group, exactness="digits", **attributes)


@step
def pool(g):
    x = g.pick(rank=(3, 4, 5))
    if flag(g):
        return g.add("MaxPool", x, exactness="kept", **window(g, x))
    return g.add("AveragePool", x, count_include_pad=flag(g), **window(g, x))


@step
def resize(g):
    scales = g.constant([1, 1, *g.random.choices((0.5, 1, 2, 4), k=2)], np.float32)
    mapping = one_of(g, "half_pixel asymmetric")
    mode = one_of(g, "nearest linear cubic")
    return g.add("Resize", g.pick(rank=(4,)), None, scales, mode=mode, coordinate_transformation_mode=mapping)


@step
def recurrent(g):
    x, size = g.pick(rank=(3,)), g.random.choice((3, 8))
    op_type, gates = g.random.choice((("LSTM", 4), ("GRU", 3), ("RNN", 1)))
    direction, ways = g.random.choice((("forward", 1), ("reverse", 1), ("bidirectional", 2)))
    weights = g.weight(ways, gates * size, x.fixed(2)), g.weight(ways, gates * size, size)
    return g.add(op_type, x, *weights, hidden_size=size, direction=direction)

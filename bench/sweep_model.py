"""The shapes that a sweep times, as the separate branches of one model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper


@dataclass(frozen=True)
class Shape:
    """A product of rows x depth and depth x columns. In attention: queries, keys and the size of a head."""

    kind: str
    rows: int
    columns: int
    depth: int
    batch: int = 1

    @property
    def name(self) -> str:
        return f"{self.kind}_{self.batch}x{self.rows}x{self.columns}x{self.depth}"


def conv(images: int, side: int, channels: int) -> Shape:
    return Shape(f"conv{side}", images * side * side, channels, 9 * channels)


PRODUCTS = (
    *(Shape("dense", 32, 1152, 384), Shape("dense", 32, 384, 1536), Shape("dense", 256, 256, 256)),
    *(Shape("dense", 154, 640, 768), Shape("dense", 512, 1280, 1280), Shape("dense", 1500, 512, 512)),
    *(Shape("dense", 1576, 2304, 768), Shape("dense", 1576, 768, 3072), Shape("dense", 4096, 1536, 384)),
    *(Shape("dense", 32768, 288, 96), Shape("dense", 16384, 96, 384), Shape("dense", 4096, 4096, 1024)),
    *(Shape("dense", 65536, 32, 128), Shape("dense", 8192, 160, 40)),
    *(conv(1, 7, 512), conv(1, 14, 256), conv(2, 16, 1280), conv(2, 64, 320), conv(16, 56, 64), conv(1, 256, 128)),
    *(Shape("packed", 32, 8960, 1536), Shape("packed", 512, 1536, 1536), Shape("packed", 512, 8960, 1536)),
    Shape("packed", 2048, 1536, 8960),
)
ATTENTIONS = tuple(
    Shape("attention", queries, size, keys, heads)
    for heads, queries, keys, size in (
        *((96, 197, 197, 64), (8, 1500, 1500, 64), (8, 4096, 4096, 40), (384, 128, 128, 32), (4096, 49, 49, 32)),
        *((12, 2048, 2048, 128), (1, 4096, 4096, 512), (16, 256, 256, 160), (16, 4096, 77, 40)),
    )
)
TINY_PRODUCTS = (Shape("dense", 40, 72, 48), conv(1, 5, 8), Shape("packed", 20, 40, 64))
TINY_ATTENTIONS = (Shape("attention", 20, 16, 40, 2),)


class Builder:
    """Every precision gets the same numbers."""

    def __init__(self, real: type[np.floating]) -> None:
        self.real = real
        self.random = np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.feeds: dict[str, NDArray[Any]] = {}

    def numbers(self, *dims: int, scale: float = 1) -> NDArray[Any]:
        some = (self.random.standard_normal(100_003) * scale).astype(np.float16)
        return np.resize(some.astype(self.real), dims)

    def feed(self, *dims: int, scale: float = 1) -> str:
        name = f"in{len(self.feeds)}"
        self.feeds[name] = self.numbers(*dims, scale=scale)
        return name

    def weight(self, array: NDArray[Any]) -> str:
        self.weights.append(numpy_helper.from_array(array, f"w{len(self.weights)}"))
        return self.weights[-1].name

    def add(self, shape: Shape) -> None:
        def op(kind: str, *inputs: str, **attributes: Any) -> str:
            result = f"{shape.name}/{len(self.nodes)}"
            self.nodes.append(helper.make_node(kind, inputs, [result], result, **attributes))
            return result

        rows, columns, depth = shape.rows, shape.columns, shape.depth
        if shape.kind == "attention":
            keys = op("Transpose", self.feed(shape.batch, depth, columns, scale=columns**-0.5), perm=[0, 2, 1])
            weights = op("Softmax", op("MatMul", self.feed(shape.batch, rows, columns), keys))
            op("MatMul", weights, self.feed(shape.batch, depth, columns))
        elif shape.kind == "packed":
            codes = self.weight(self.random.integers(0, 256, (columns, depth // 32, 16), np.uint8))
            scales = self.weight(self.numbers(columns * depth // 32, scale=0.01))
            sizes = {"K": depth, "N": columns, "bits": 4, "block_size": 32}
            op("MatMulNBits", self.feed(rows, depth), codes, scales, domain="com.microsoft", **sizes)
        elif shape.kind == "dense":
            product = op("MatMul", self.feed(rows, depth), self.weight(self.numbers(depth, columns, scale=0.05)))
            op("Add", product, self.weight(self.numbers(columns)))
        else:  # Between layers, a convolution's channels are stored last.
            side = int(shape.kind.removeprefix("conv"))
            image = op("Transpose", self.feed(rows // side**2, side, side, columns), perm=[0, 3, 1, 2])
            taps = self.weight(self.numbers(columns, columns, 3, 3, scale=0.05))
            op(
                "Transpose",
                op("Conv", image, taps, self.weight(self.numbers(columns)), pads=[1] * 4),
                perm=[0, 2, 3, 1],
            )
        self.nodes[-1].output[0] = shape.name


def write(shapes: tuple[Shape, ...], real: type[np.floating], folder: Path) -> dict[str, NDArray[Any]]:
    """Writes model.onnx and its inputs, which it also returns."""
    builder = Builder(real)
    for shape in shapes:
        builder.add(shape)
    element = helper.np_dtype_to_tensor_dtype(np.dtype(real))
    inputs = [helper.make_tensor_value_info(name, element, array.shape) for name, array in builder.feeds.items()]
    outputs = [helper.make_tensor_value_info(shape.name, element, None) for shape in shapes]
    graph = helper.make_graph(builder.nodes, "sweep", inputs, outputs, builder.weights)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), folder / "model.onnx")
    for name, array in builder.feeds.items():
        np.save(folder / f"{name}.npy", array)
    return builder.feeds

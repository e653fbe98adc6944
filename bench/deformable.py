"""Deformable convolution, exported as BiRefNet's published files spell it: four GatherND and a strided Conv."""

from typing import Any

import torch
from onnx import TensorProto
from torch import nn
from torchvision.ops import deform_conv2d


class Sampled(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, x: Any, offset: Any, mask: Any, weight: Any, sizes: tuple[int, ...]) -> Any:
        return deform_conv2d(x, offset, weight, padding=sizes[-1] // 2, mask=mask)

    @staticmethod
    def symbolic(g: Any, x: Any, offset: Any, mask: Any, weight: Any, sizes: tuple[int, ...]) -> Any:
        batch, channels, side, kernel = sizes
        taps, border, real = kernel * kernel, max(kernel // 2, 1), weight.type().dtype()

        def constant(value: Any, dtype: torch.dtype = torch.int64) -> Any:
            return g.op("Constant", value_t=torch.as_tensor(value, dtype=dtype, device="cpu"))

        def reshape(value: Any, *shape: int) -> Any:
            return g.op("Reshape", value, constant([batch, *shape]))

        def component(value: Any, axis: int) -> Any:
            return g.op("Slice", value, constant([axis]), constant([axis + 1]), constant([3]))

        def grid(count: int) -> torch.Tensor:
            return torch.stack(torch.meshgrid(torch.arange(count), torch.arange(count), indexing="ij"))

        regular = grid(kernel).flatten(1).T[:, :, None, None] + grid(side) + border - kernel // 2
        points = g.op("Add", constant(regular[None, None], real), reshape(offset, 1, taps, 2, side, side))
        floor = g.op("Floor", points)
        whole, fraction = g.op("Cast", floor, to_i=TensorProto.INT64), g.op("Sub", points, floor)

        def neighbours(axis: int) -> list[tuple[Any, Any]]:
            """The two nearest positions, each with its share. Those outside are moved to the border of zeros."""
            near, share = component(whole, axis), component(fraction, axis)
            pairs = (near, g.op("Sub", constant(1, real), share)), (g.op("Add", near, constant(1)), share)
            return [(g.op("Clip", at, constant(0), constant(side + 2 * border - 1)), part) for at, part in pairs]

        padded = g.op("Pad", x, constant([0, 0, border, border] * 2))
        padded = reshape(padded, 1, channels, side + 2 * border, side + 2 * border)
        rows, columns, terms = neighbours(0), neighbours(1), []
        for row, row_share in rows:
            for column, column_share in columns:
                where = g.op("Concat", *(reshape(at, 1, taps * side * side, 1) for at in (row, column)), axis_i=3)
                picked = g.op("GatherND", g.op("Transpose", padded, perm_i=[0, 1, 3, 4, 2]), where, batch_dims_i=2)
                picked = reshape(g.op("Transpose", picked, perm_i=[0, 1, 3, 2]), 1, channels, taps, side, side)
                terms.append(g.op("Mul", reshape(g.op("Mul", row_share, column_share), 1, 1, taps, side, side), picked))
        samples = g.op("Mul", g.op("Sum", *terms), reshape(mask, 1, 1, taps, side, side))
        samples = g.op("Transpose", reshape(samples, channels, kernel, kernel, side, side), perm_i=[0, 1, 4, 2, 5, 3])
        samples = reshape(samples, channels, side * kernel, side * kernel)
        return g.op("Conv", samples, weight, kernel_shape_i=[kernel, kernel], strides_i=[kernel, kernel])


class DeformableConv(nn.Module):
    """For square images, whose size it keeps."""

    def __init__(self, inputs: int, outputs: int, kernel: int) -> None:
        super().__init__()
        self.offsets = nn.Conv2d(inputs, 2 * kernel * kernel, kernel, padding=kernel // 2)
        self.strengths = nn.Conv2d(inputs, kernel * kernel, kernel, padding=kernel // 2)
        self.conv = nn.Conv2d(inputs, outputs, kernel, bias=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        sizes = (*(int(size) for size in x.shape[:3]), self.conv.kernel_size[0])
        sample: Any = Sampled.apply
        result: torch.Tensor = sample(x, self.offsets(x), 2 * self.strengths(x).sigmoid(), self.conv.weight, sizes)
        return result

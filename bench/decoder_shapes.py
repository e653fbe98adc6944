"""The sizes of the language models that the benchmark builds."""

from typing import NamedTuple


class DecoderShape(NamedTuple):
    layers: int
    width: int
    heads: int
    key_heads: int
    inner: int
    vocabulary: int

    @property
    def head_size(self) -> int:
        return self.width // self.heads


SHAPES = {
    "qwen2_1.5b": DecoderShape(28, 1536, 12, 2, 8960, 151936),
    "qwen2_0.5b": DecoderShape(24, 896, 14, 2, 4864, 151936),
    "tiny_qwen2": DecoderShape(2, 128, 4, 2, 192, 160),
}

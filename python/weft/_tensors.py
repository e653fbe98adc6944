"""Between NumPy's arrays and the core's bytes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._errors import InvalidInputError, UnsupportedError

if TYPE_CHECKING:
    from .lib._core import Declaration, RawTensor

# By their numbers in ONNX's TensorProto.
_NUMPY_NAMES = "_ float32 uint8 int8 uint16 int16 int32 int64 _ bool float16 float64 uint32 uint64"
_DTYPES = {number: np.dtype(name) for number, name in enumerate(_NUMPY_NAMES.split()) if name != "_"}
_NUMBERS = {dtype: number for number, dtype in _DTYPES.items()}
_ONNX_NAMES = {number: dtype.name for number, dtype in _DTYPES.items()} | {1: "float", 11: "double", 16: "bfloat16"}


@dataclass(frozen=True)
class NodeArg:
    """An input or output as the model declares it. A free dimension is its name, or None."""

    name: str
    type: str
    shape: list[int | str | None]


def node_arg(declared: Declaration) -> NodeArg:
    name, number, sizes, names = declared
    shape = [size if size >= 0 else dimension or None for size, dimension in zip(sizes or [], names, strict=True)]
    return NodeArg(name, f"tensor({_ONNX_NAMES.get(number, 'undefined')})", shape)


def to_raw(name: str, value: ArrayLike, declared_type: int) -> RawTensor:
    """Lists and numbers take the declared type, as in ONNX Runtime. An array must have it."""
    try:
        array = np.asarray(value, None if hasattr(value, "dtype") else _DTYPES.get(declared_type))
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidInputError(f"the input {name!r} is no array ({error}); give a NumPy array") from error
    dtype = array.dtype.newbyteorder("=")
    if dtype not in _NUMBERS:
        raise InvalidInputError(f"the input {name!r} holds {array.dtype}; give an array of numbers")
    return _NUMBERS[dtype], array.shape, np.ascontiguousarray(array, dtype).reshape(-1).view(np.uint8)


def from_raw(name: str, raw: RawTensor) -> NDArray[Any]:
    number, shape, elements = raw
    if number not in _DTYPES:
        raise UnsupportedError(f"the output {name!r} has ONNX type {number}, which NumPy lacks; cast it in the model")
    return elements.view(_DTYPES[number]).reshape(shape)

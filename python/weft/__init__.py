"""Runs ONNX models on any GPU through WebGPU, behind ONNX Runtime's API."""

from importlib.metadata import version

from ._command import assess, devices
from ._errors import DeviceError, InternalError, InvalidInputError, InvalidModelError, UnsupportedError, WeftError
from ._generation import Generation
from ._options import ExecutionMode, GraphOptimizationLevel, SessionOptions
from ._plugin import PROVIDER, get_available_providers, get_library_path, register_with_onnxruntime
from ._session import InferenceSession
from ._tensors import NodeArg

__version__ = version("weft-onnx")
__all__ = [
    "PROVIDER",
    "DeviceError",
    "ExecutionMode",
    "Generation",
    "GraphOptimizationLevel",
    "InferenceSession",
    "InternalError",
    "InvalidInputError",
    "InvalidModelError",
    "NodeArg",
    "SessionOptions",
    "UnsupportedError",
    "WeftError",
    "assess",
    "devices",
    "get_available_providers",
    "get_library_path",
    "register_with_onnxruntime",
]

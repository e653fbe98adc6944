"""Weft as an execution provider of ONNX Runtime."""

import threading

from ._command import LIBRARY

PROVIDER = "WeftExecutionProvider"
_registering = threading.Lock()


def get_available_providers() -> list[str]:
    return [PROVIDER]


def get_library_path() -> str:
    """The plugin, for ONNX Runtime in any language."""
    return str(LIBRARY / "libweft_ort_plugin.so")


def register_with_onnxruntime() -> str:
    """Makes the provider known to ONNX Runtime, and gives its name. Calling it again does nothing."""
    import onnxruntime

    with _registering:
        if not any(device.ep_name == PROVIDER for device in onnxruntime.get_ep_devices()):
            onnxruntime.register_execution_provider_library(PROVIDER, get_library_path())
    return PROVIDER

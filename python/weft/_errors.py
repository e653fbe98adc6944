class WeftError(Exception):
    """Its message gives the cause, then the remedy after a semicolon."""


class InvalidInputError(WeftError, ValueError):
    """The caller's tensors or arguments are wrong."""


class InvalidModelError(WeftError):
    """A file is missing, damaged or against the ONNX specification."""


class UnsupportedError(WeftError):
    """A valid model that Weft cannot run, here or at all."""


class DeviceError(WeftError):
    """There is no adapter or no memory, or the device was lost."""


class InternalError(WeftError):
    """A fault of Weft's."""

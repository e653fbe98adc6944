"""Batch inference with Ray Data, which does all the scheduling."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import ray
from numpy.typing import NDArray

from ._command import Location, devices
from ._errors import DeviceError
from ._options import SessionOptions
from ._session import InferenceSession

type Batch = Mapping[str, NDArray[Any]]


def _assigned_adapter() -> str:
    """Ray numbers a node's GPUs of one make. Vulkan sees them all, whatever CUDA_VISIBLE_DEVICES says."""
    # Outside a cluster, asking would start one.
    assigned = ray.get_gpu_ids() if ray.is_initialized() else []
    if not assigned:
        return ""
    adapters = devices()
    places = [place for place, adapter in enumerate(adapters) if adapter["vendor"] == adapters[0]["vendor"]]
    number = str(assigned[0])
    if not number.isdigit() or int(number) >= len(places):
        raise DeviceError(f"Ray assigned the GPU {number!r}, which is none of {len(places)} adapters; name an adapter")
    return str(places[int(number)])


class Predictor:
    """A class for `Dataset.map_batches`. Each actor gets one session, on the GPU that Ray gave it.

    The model's inputs are taken from the columns of their names. The other columns pass through beside the outputs.
    """

    def __init__(
        self, model: Location | bytes, outputs: Sequence[str] | None = None, options: SessionOptions | None = None
    ) -> None:
        options = options or SessionOptions()
        options = dataclasses.replace(options, adapter=options.adapter or _assigned_adapter())
        self.session = InferenceSession(model, options)
        self._inputs = [value.name for value in self.session.get_inputs()]
        self._outputs = list(outputs or [value.name for value in self.session.get_outputs()])

    def __call__(self, batch: Batch) -> dict[str, NDArray[Any]]:
        # A column of lists comes as an array of arrays.
        feeds = {name: batch[name] for name in self._inputs if name in batch}
        dense = {name: np.stack(list(rows)) if rows.dtype == object else rows for name, rows in feeds.items()}
        results = zip(self._outputs, self.session.run(self._outputs, dense), strict=True)
        others = {name: rows for name, rows in batch.items() if name not in feeds}
        return others | {name: rows for name, rows in results if rows is not None}

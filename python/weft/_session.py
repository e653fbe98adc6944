import functools
import operator
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypedDict, Unpack, overload

from numpy.typing import ArrayLike, NDArray

from ._command import Location, local_path
from ._errors import DeviceError, InvalidInputError
from ._generation import Generation, is_main_thread
from ._options import SessionOptions
from ._plugin import PROVIDER
from ._tensors import NodeArg, from_raw, node_arg, to_raw
from .lib import _core

# Sessions share an open adapter, and with it their scratch memory.
_open_device = functools.cache(_core.Device)


class GenerateOptions(TypedDict, total=False):
    max_new_tokens: int
    stop_tokens: Iterable[int]
    temperature: float | None
    top_k: int
    top_p: float
    repetition_penalty: float
    seed: int | None


class InferenceSession:
    """A model on the GPU. Threads may share one, and their calls then take turns."""

    def __init__(
        self,
        path_or_bytes: Location | bytes,
        sess_options: SessionOptions | None = None,
        providers: object = None,
        provider_options: object = None,
        *,
        on_progress: Callable[[int, int], object] | None = None,
    ) -> None:
        """Every provider means Weft. `on_progress(loaded, total)` counts the bytes of weights on the GPU."""
        options = sess_options or SessionOptions()
        model = path_or_bytes if isinstance(path_or_bytes, bytes) else local_path(os.fspath(path_or_bytes))
        settings = options.free_dimensions, options.memory_budget, options.f16_products, options.repeatable
        try:
            device = _open_device(options.adapter)
            self._core = _core.Session(device, model, *settings, on_progress)
        except DeviceError:
            # The device may be lost, and then the next session needs a new one.
            _open_device.cache_clear()
            raise
        self.device_name = device.name
        self._input_types = {name: number for name, number, _, _ in self._core.inputs()}
        self._output_names = [name for name, _, _, _ in self._core.outputs()]

    def get_inputs(self) -> list[NodeArg]:
        return [node_arg(value) for value in self._core.inputs()]

    def get_outputs(self) -> list[NodeArg]:
        return [node_arg(value) for value in self._core.outputs()]

    def get_providers(self) -> list[str]:
        return [PROVIDER]

    def stats(self) -> dict[str, int]:
        """The latest run's dispatches, the plans and pipelines made, and the bytes held."""
        return self._core.stats()

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, ArrayLike], run_options: object = None
    ) -> list[NDArray[Any] | None]:
        """Gives the outputs named, or all of them. An optional output that has no value is None."""
        names = list(output_names or self._output_names)
        feeds = {
            name: to_raw(name, value, self._input_types.get(name, 0))
            for name, value in input_feed.items()
            if value is not None
        }
        try:
            results = self._core.run(feeds, names, is_main_thread())
        except DeviceError:
            _open_device.cache_clear()
            raise
        return [from_raw(name, results[name]) if name in results else None for name in names]

    def tune(self) -> None:
        """Times the kernels that have run, remembers the fastest for this GPU, and compiles plans for any size."""
        self._core.tune(is_main_thread())

    @overload
    def generate(
        self, prompt: Sequence[int], *, after: Generation[Any] | None = None, **options: Unpack[GenerateOptions]
    ) -> Generation[int]: ...

    @overload
    def generate(
        self,
        prompt: Sequence[Sequence[int]],
        *,
        after: Generation[Any] | None = None,
        **options: Unpack[GenerateOptions],
    ) -> Generation[list[int | None]]: ...

    def generate(
        self, prompt: Sequence[Any], *, after: Generation[Any] | None = None, **options: Unpack[GenerateOptions]
    ) -> Generation[Any]:
        """Continues a decoder's prompt. Of a batch, each step has a token for every prompt, or None after its last.

        A lone prompt goes on from the cache of `after`, as far as their tokens agree.
        """
        is_batch = len(prompt) > 0 and hasattr(prompt[0], "__len__")
        try:
            prompts = [[operator.index(token) for token in row] for row in (prompt if is_batch else [prompt])]
        except TypeError as error:
            raise InvalidInputError("a prompt is not a list of token ids; pass the tokenizer's") from error
        settings = _core.GenerateOptions()
        for name, value in (options | {"stop_tokens": list(options.get("stop_tokens", ()))}).items():
            try:
                setattr(settings, name, value)
            except (AttributeError, TypeError) as error:
                raise InvalidInputError(f"generate cannot take {name}={value!r}; see the manual's options") from error
        core = self._core.generate(prompts, settings, after._core if after else None)
        if is_batch:
            return Generation(core, lambda tokens: [token if token >= 0 else None for token in tokens])
        return Generation(core, operator.itemgetter(0))

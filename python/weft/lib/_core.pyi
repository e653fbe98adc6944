from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

type RawTensor = tuple[int, Sequence[int], NDArray[np.uint8]]
type Declaration = tuple[str, int, list[int] | None, list[str]]

class Device:
    def __init__(self, adapter: str, /) -> None: ...
    @property
    def name(self) -> str: ...

class GenerateOptions:
    max_new_tokens: int
    stop_tokens: list[int]
    temperature: float | None
    top_k: int
    top_p: float
    repetition_penalty: float
    seed: int | None

class Generation:
    def next(self, is_main_thread: bool, /) -> list[int]: ...
    @property
    def reused_tokens(self) -> int: ...

class Session:
    def __init__(
        self,
        device: Device,
        model: bytes | str,
        dims: Mapping[str, int],
        memory_budget: int,
        f16_products: bool,
        repeatable: bool,
        on_progress: Callable[[int, int], object] | None,
        /,
    ) -> None: ...
    def inputs(self) -> list[Declaration]: ...
    def outputs(self) -> list[Declaration]: ...
    def stats(self) -> dict[str, int]: ...
    def run(
        self, feeds: Mapping[str, RawTensor], names: Sequence[str], is_main_thread: bool, /
    ) -> dict[str, RawTensor]: ...
    def tune(self, is_main_thread: bool, /) -> None: ...
    def generate(
        self, prompts: Sequence[Sequence[int]], options: GenerateOptions, earlier: Generation | None, /
    ) -> Generation: ...

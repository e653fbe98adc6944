import threading
from collections.abc import Callable, Iterator

from .lib import _core


def is_main_thread() -> bool:
    """Only that thread hears of Ctrl-C."""
    return threading.current_thread() is threading.main_thread()


class Generation[Step](Iterator[Step]):
    """A stream of new tokens. It holds their cache for as long as it lives."""

    def __init__(self, core: _core.Generation, as_step: Callable[[list[int]], Step]) -> None:
        self._core = core
        self._as_step = as_step

    def __next__(self) -> Step:
        tokens = self._core.next(is_main_thread())
        if not tokens:
            raise StopIteration
        return self._as_step(tokens)

    @property
    def reused_tokens(self) -> int:
        """How many of the prompt's tokens the first step took from the earlier generation."""
        return self._core.reused_tokens

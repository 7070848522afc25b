"""A progress bar, in a terminal or a notebook."""

import sys
from types import TracebackType
from typing import Any, Self

from .errors import InputError


class Pace:
    """How trials are run. The bar shows only for work that takes a while."""

    def __init__(self, threads: int | None, shows_progress: bool | None) -> None:
        if threads is not None and not 1 <= threads <= 1024:
            raise InputError("`threads` must be from 1 to 1024")
        self.threads = threads
        is_watched = sys.stderr.isatty() or "ipykernel" in sys.modules
        self._is_shown = is_watched if shows_progress is None else shows_progress
        self._bar: Any = None

    def on_progress(self, done: int, expected: int) -> None:
        if not self._is_shown:
            return
        if self._bar is None:
            from tqdm import tqdm

            self._bar = tqdm(unit=" trials", delay=0.5, leave=False)
        self._bar.total = expected
        self._bar.update(done - self._bar.n)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None

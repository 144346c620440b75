"""Progress bars."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from contextvars import ContextVar

from tqdm import tqdm

_QUIET_SECONDS = 2.0

_passes: ContextVar[Callable[[], tqdm] | None] = ContextVar("passes", default=None)


def progress_bar(description: str, total: int | None, progress: bool | None) -> tqdm:
    """A bar shown at once (True), never (False), or once the work has proved slow (None)."""
    return tqdm(
        desc=description,
        total=total,
        disable=progress is False,
        delay=0 if progress else _QUIET_SECONDS,
        leave=False,
    )


@contextlib.contextmanager
def counting_passes(progress: bool | None) -> Iterator[None]:
    """Within this, each pass over data that stay in storage advances one bar."""
    with contextlib.ExitStack() as stack:

        @functools.cache  # made on first use: even a hidden bar pushes the others down a line
        def bar() -> tqdm:
            return stack.enter_context(progress_bar("Passes over the data", None, progress))

        stack.callback(_passes.reset, _passes.set(bar))
        yield


def note_pass() -> None:
    """Count one pass, if anyone is counting."""
    if (bar := _passes.get()) is not None:
        bar().update()

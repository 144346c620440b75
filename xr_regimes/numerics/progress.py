"""Progress bars."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

from tqdm import tqdm

_QUIET_SECONDS = 2.0

_passes: ContextVar[tqdm | None] = ContextVar("passes", default=None)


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
    with tqdm(
        desc="Passes over the data",
        disable=progress is False,
        delay=1e-9 if progress else _QUIET_SECONDS,  # any delay hides a bar that never advances
        leave=False,
    ) as bar:
        token = _passes.set(bar)
        try:
            yield
        finally:
            _passes.reset(token)


def note_pass() -> None:
    """Count one pass, if anyone is counting."""
    if (bar := _passes.get()) is not None:
        bar.update()

"""Progress bars."""

from __future__ import annotations

from tqdm import tqdm

_QUIET_SECONDS = 2.0


def progress_bar(description: str, total: int | None, progress: bool | None) -> tqdm:
    """A bar shown at once (True), never (False), or once the work has proved slow (None)."""
    return tqdm(
        desc=description,
        total=total,
        disable=progress is False,
        delay=0 if progress else _QUIET_SECONDS,
        leave=False,
    )

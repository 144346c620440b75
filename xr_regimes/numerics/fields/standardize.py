"""From raw values to the complete, centred and weighted matrix that the algorithms work on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xr_regimes.numerics.compiled import kernel
from xr_regimes.numerics.fields.matrix import Dense, aligned_empty, as_tile
from xr_regimes.numerics.threads import thread_map


class Columns(NamedTuple):
    """Working column ``j`` is ``(raw[:, source[j]] - mean[j]) * factor[j]``."""

    source: np.ndarray
    mean: np.ndarray
    factor: np.ndarray


def standardize_dense(
    parts: Sequence[tuple[Dense, Columns]], rows: np.ndarray, dtype: type
) -> Dense:
    """The chosen rows of every part, in that order, with the parts side by side."""
    out = aligned_empty((rows.size, sum(part.source.size for _, part in parts)), dtype)
    destination = np.full(parts[0][0].shape[0], -1)
    destination[rows] = np.arange(rows.size)
    start = 0
    for raw, columns in parts:
        _write_part(raw, columns, destination, out, start)
        start += columns.source.size
    return Dense(out)


def _write_part(
    raw: Dense, columns: Columns, destination: np.ndarray, out: np.ndarray, start: int
) -> None:
    source = columns.source.astype(np.uint32)

    def write(tiles: list[slice]) -> None:
        for rows in tiles:
            _write(as_tile(raw.values[rows]), destination[rows], source, *columns[1:], out, start)

    thread_map(write, raw.tile_groups())


def standardize_tile(
    tile: np.ndarray, is_kept: np.ndarray, columns: Columns, dtype: type
) -> np.ndarray:
    """One tile's share of the working matrix."""
    out: np.ndarray = np.empty((np.count_nonzero(is_kept), columns.source.size), dtype)
    destination = np.where(is_kept, np.cumsum(is_kept) - 1, -1)
    _write(as_tile(tile), destination, columns.source.astype(np.uint32), *columns[1:], out, 0)
    return out


@kernel
def _write(
    tile: np.ndarray,
    destination: np.ndarray,
    source: np.ndarray,
    mean: np.ndarray,
    factor: np.ndarray,
    out: np.ndarray,
    start: int,
) -> None:
    """Centre in float64, and only then round to the working precision."""
    for i in range(tile.shape[0]):
        if destination[i] >= 0:
            row = out[destination[i], start:]
            for j in range(source.size):
                row[j] = (tile[i, source[j]] - mean[j]) * factor[j]

"""A matrix cut into bands of columns, for work that keeps many numbers per column."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from xr_regimes.numerics.fields.matrix import Dense, Matrix, as_tile, merged
from xr_regimes.numerics.threads import spans, thread_map

Result = TypeVar("Result")

_CACHED_VALUES = 2**20


def map_bands(
    function: Callable[[np.ndarray, Matrix], Result],
    matrix: Matrix,
    kept_per_column: int,
    room: int,
) -> list[Result]:
    """``function(columns, band)`` of bands so narrow that what it keeps stays small.

    Out of core, a band keeps up to ``room`` bytes of float32, and a chunk is read once for each
    band that it has columns in.
    """
    if not isinstance(matrix, Dense):
        width = max(1, room // (4 * kept_per_column))
        return [function(*band) for band in _tiled_bands(matrix, width, kept_per_column)]

    def on_band(cut: slice) -> Result:
        return function(np.arange(cut.start, cut.stop), Dense(as_tile(matrix.values[:, cut])))

    width = max(64, _CACHED_VALUES // max(matrix.shape[0], kept_per_column))
    return thread_map(on_band, spans(matrix.shape[1], width))


def _tiled_bands(matrix: Any, width: int, least_rows: int) -> Iterator[tuple[np.ndarray, Matrix]]:
    from xr_regimes.numerics.fields.tiled import Strip, Tiled

    narrow = [
        Strip(strip.columns[cut], _narrowed(strip.tiles, cut, least_rows))
        for strip in matrix.strips
        for cut in spans(strip.columns.size, width)
    ]
    widest = max(strip.columns.size for strip in narrow)
    for group in spans(len(narrow), width // widest):
        columns = np.sort(np.concatenate([strip.columns for strip in narrow[group]]))
        strips = [Strip(np.searchsorted(columns, s.columns), s.tiles) for s in narrow[group]]
        yield columns, Tiled(strips, matrix.budget)


def _narrowed(tiles: list[tuple[slice, Any]], cut: slice, least_rows: int) -> list:
    """Some columns of the tiles, stacked until a tile is about as large as what is kept of it."""
    from dask import delayed

    tallest = max(rows.stop - rows.start for rows, _ in tiles)
    return [
        (
            slice(tiles[group][0][0].start, tiles[group][-1][0].stop),
            delayed(merged)([delayed(_columns)(task, cut) for _, task in tiles[group]], None),
        )
        for group in spans(len(tiles), least_rows // tallest)
    ]


def _columns(block: np.ndarray, cut: slice) -> np.ndarray:
    return np.ascontiguousarray(block.reshape(len(block), -1)[:, cut])

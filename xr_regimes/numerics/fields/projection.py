"""Raw snapshots against fixed patterns, over the cells that each snapshot has."""

from __future__ import annotations

import functools

import numpy as np
from numpy.typing import DTypeLike

from xr_regimes.numerics.compiled import inlined, vector_kernel
from xr_regimes.numerics.fields.matrix import Operation, aligned_empty, tile_dtype
from xr_regimes.numerics.fills import FREE_OF_FILLS

_PANEL = 1024  # sums this short stay accurate in float32
_ROWS = 64  # share a panel of the patterns while it is in cache


def projections(
    mean: np.ndarray, patterns: np.ndarray, weights: np.ndarray, dtype: DTypeLike
) -> Operation:
    """Per row and pattern ``p``: Σ w p (x - mean), then Σ w p²; and last two counts of cells.

    Cells count where the row has a value and the weight is above 0. The first count is of those,
    and the second of the values that could be undeclared fills. Patterns are 0 at other cells, and
    products are taken at the precision of data of type ``dtype``.
    """
    weighted = weights * patterns
    size = np.abs(weighted).max() or 1.0  # divided out, since float32 has a narrow range
    per_column = (
        np.where(weights > 0, mean, np.nan),
        (weighted / size).astype(tile_dtype(dtype)),
        weighted * patterns,
    )
    return Operation(functools.partial(_project, size=size), per_column=per_column, across=np.add)


def _project(
    tile: np.ndarray, mean: np.ndarray, weighted: np.ndarray, squares: np.ndarray, *, size: float
) -> np.ndarray:
    k = len(weighted)
    out, anomalies = np.zeros((len(tile), 2 * k + 2)), aligned_empty((4, _PANEL), weighted.dtype)
    anomalies[:] = 0
    _accumulate(tile, mean, weighted, squares, FREE_OF_FILLS, out, anomalies, np.empty(k))
    out[:, :k] *= size
    return out


@vector_kernel
def _accumulate(
    tile: np.ndarray,
    mean: np.ndarray,
    weighted: np.ndarray,
    squares: np.ndarray,
    usual: tuple[float, float],
    out: np.ndarray,
    anomalies: np.ndarray,
    norms: np.ndarray,
) -> None:
    """Four rows of a panel of columns at a time, which share each load of a pattern."""
    n_rows, k = tile.shape[0], weighted.shape[0]
    low, high = tile.dtype.type(usual[0]), tile.dtype.type(usual[1])
    for top in range(0, n_rows, _ROWS):
        for first in range(0, tile.shape[1], _PANEL):
            start, width = np.uint64(first), np.uint64(min(_PANEL, tile.shape[1] - first))
            usable, norms_are_whole = 0, False
            for j in range(width):
                usable += mean[start + j] == mean[start + j]
            for i in range(top, min(top + _ROWS, n_rows)):
                slot, count, odd = i % 4, np.float32(0), np.float32(0)
                for j in range(width):
                    value = tile[i, start + j]
                    anomaly = anomalies.dtype.type(value - mean[start + j])
                    anomalies[slot, j] = anomaly if anomaly == anomaly else anomalies.dtype.type(0)
                    count += np.float32(1) if anomaly == anomaly else np.float32(0)
                    odd += np.float32(1) if (value < low) | (value > high) else np.float32(0)
                if count < usable or not norms_are_whole:  # all complete rows share their norms
                    _fill_norms(tile, i, squares, start, width, norms)
                    norms_are_whole = count == usable
                out[i, 2 * k] += count
                out[i, 2 * k + 1] += odd
                for c in range(k):
                    out[i, k + c] += norms[c]
                if slot == 3 or i == n_rows - 1:
                    for c in range(0, k, 2):
                        dots = _eight_dots(anomalies, weighted, c, min(c + 1, k - 1), start, width)
                        for earlier in range(slot + 1):
                            out[i - slot + earlier, c] += dots[earlier]
                            if c + 1 < k:
                                out[i - slot + earlier, c + 1] += dots[4 + earlier]


@inlined
def _fill_norms(
    tile: np.ndarray,
    i: int,
    squares: np.ndarray,
    start: np.uint64,
    width: np.uint64,
    norms: np.ndarray,
) -> None:
    for c in range(len(norms)):
        norm = 0.0
        for j in range(width):
            value, square = tile[i, start + j], squares[c, start + j]
            norm += square if value == value else 0.0
        norms[c] = norm


@inlined
def _eight_dots(
    rows: np.ndarray, patterns: np.ndarray, one: int, two: int, start: np.uint64, width: np.uint64
) -> tuple[float, ...]:
    a = b = c = d = e = f = g = h = rows.dtype.type(0)
    for j in range(width):
        p, q = patterns[one, start + j], patterns[two, start + j]
        a, b, c, d = a + rows[0, j] * p, b + rows[1, j] * p, c + rows[2, j] * p, d + rows[3, j] * p
        e, f, g, h = e + rows[0, j] * q, f + rows[1, j] * q, g + rows[2, j] * q, h + rows[3, j] * q
    return a, b, c, d, e, f, g, h

"""Raw snapshots against fixed patterns, over the cells that each snapshot has."""

from __future__ import annotations

import numpy as np

from xr_regimes.numerics.compiled import vector_kernel
from xr_regimes.numerics.fields.matrix import Operation

_PANEL = 512


def projections(mean: np.ndarray, patterns: np.ndarray, weights: np.ndarray) -> Operation:
    """Per row and pattern ``p``: Σ w p (x - mean), then Σ w p², and last the number of cells used.

    Cells count where the row has a value and the weight is above 0.
    """
    patterns = np.where(weights > 0, patterns, 0)
    per_column = (np.where(weights > 0, mean, np.nan), weights * patterns, weights * patterns**2)
    return Operation(_project, per_column=per_column, across=np.add)


def _project(
    tile: np.ndarray, mean: np.ndarray, weighted: np.ndarray, squares: np.ndarray
) -> np.ndarray:
    out = np.zeros((len(tile), 2 * len(weighted) + 1))
    _accumulate(tile, mean, weighted, squares, out, np.zeros((4, _PANEL)), np.empty(len(weighted)))
    if not np.isfinite(out).all():
        raise ValueError("The data hold infinite values. Mask them: data.where(np.isfinite(data)).")
    return out


@vector_kernel
def _accumulate(
    tile: np.ndarray,
    mean: np.ndarray,
    weighted: np.ndarray,
    squares: np.ndarray,
    out: np.ndarray,
    anomalies: np.ndarray,
    norms: np.ndarray,
) -> None:
    """Four rows of a panel of columns at a time, which share each load of a pattern."""
    n_rows, k = tile.shape[0], weighted.shape[0]
    for first in range(0, tile.shape[1], _PANEL):
        start, width = np.uint64(first), np.uint64(min(_PANEL, tile.shape[1] - first))
        usable, norms_are_whole = 0, False
        for j in range(width):
            usable += mean[start + j] == mean[start + j]
        for i in range(n_rows):
            slot, count = i % 4, 0
            for j in range(width):
                anomaly = tile[i, start + j] - mean[start + j]
                anomalies[slot, j] = anomaly if anomaly == anomaly else 0.0
                count += anomaly == anomaly
            if count < usable or not norms_are_whole:  # all complete rows share their norms
                for c in range(k):
                    norm = 0.0
                    for j in range(width):
                        value, square = tile[i, start + j], squares[c, start + j]
                        norm += square if value == value else 0.0
                    norms[c] = norm
                norms_are_whole = count == usable
            out[i, 2 * k] += count
            for c in range(k):
                out[i, k + c] += norms[c]
            if slot == 3 or i == n_rows - 1:
                for c in range(k):
                    dots = _four_dots(anomalies, weighted, c, start, width)
                    for earlier in range(slot + 1):
                        out[i - slot + earlier, c] += dots[earlier]


@vector_kernel
def _four_dots(
    rows: np.ndarray, patterns: np.ndarray, index: int, start: np.uint64, width: np.uint64
) -> tuple[float, float, float, float]:
    a = b = c = d = 0.0
    for j in range(width):
        value = patterns[index, start + j]
        a += rows[0, j] * value
        b += rows[1, j] * value
        c += rows[2, j] * value
        d += rows[3, j] * value
    return a, b, c, d

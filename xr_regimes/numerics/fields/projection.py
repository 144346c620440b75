"""Raw snapshots against fixed patterns, over the cells that each snapshot has."""

from __future__ import annotations

import numpy as np

from xr_regimes.numerics.compiled import vector_kernel
from xr_regimes.numerics.fields.matrix import Operation

_PANEL = 1024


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
    _accumulate(tile, mean, weighted, squares, out, np.empty((2, _PANEL)), np.empty(len(weighted)))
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
    scratch: np.ndarray,
    whole: np.ndarray,
) -> None:
    """Columns go in panels, so that the patterns stay in cache however wide the field is."""
    k = weighted.shape[0]
    for first in range(0, tile.shape[1], _PANEL):
        start, width = np.uint64(first), np.uint64(min(_PANEL, tile.shape[1] - first))
        complete = -1.0
        for i in range(tile.shape[0]):
            count = usable = 0.0
            for j in range(width):
                anomaly = tile[i, start + j] - mean[start + j]
                scratch[0, j] = anomaly if anomaly == anomaly else 0.0
                scratch[1, j] = 1.0 if anomaly == anomaly else 0.0
                count += scratch[1, j]
                usable += 1.0 if mean[start + j] == mean[start + j] else 0.0
            out[i, 2 * k] += count
            for c in range(k):
                dot = 0.0
                for j in range(width):
                    dot += scratch[0, j] * weighted[c, start + j]
                out[i, c] += dot
                if count != complete:  # all complete rows share this sum
                    norm = 0.0
                    for j in range(width):
                        norm += scratch[1, j] * squares[c, start + j]
                    whole[c] = norm
                out[i, k + c] += whole[c]
            complete = count if count == usable else -1.0

"""Each regime's mean in each column, and whether it differs from the mean of all regimes.

What chance alone would give is measured by shifting the labels in time, which keeps the memory of
both the labels and the data, whatever its form.
"""

from __future__ import annotations

import functools

import numpy as np
from scipy.special import stdtr

from xr_regimes.numerics.compiled import vector_kernel
from xr_regimes.numerics.fields import operations as ops
from xr_regimes.numerics.fields.bands import map_bands
from xr_regimes.numerics.fields.matrix import Matrix, Operation
from xr_regimes.numerics.fields.overlap import group_sizes

_N_SHIFTS = 40
_COLUMNS_IN_CACHE = 256
# A sum over a series whose correlations decay exponentially is this much more skewed than a sum
# over independent blocks that has the same variance.
_SKEW_OF_MEMORY = 1.5


def regime_contrasts(
    matrix: Matrix,
    survey: ops.Survey,
    labels: np.ndarray,
    order: np.ndarray,
    n_regimes: int,
    room: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Means and two-sided p-values, shaped (regime, column), from one more pass per band.

    ``survey`` is of the labelled rows, and ``order`` lists all rows in time order. ``room``
    sets the width of the bands, as in :func:`map_bands`.
    """
    shifted = _shifted(labels, order[labels[order] >= 0])
    sizes = group_sizes(labels, n_regimes)[:, None]
    factor = np.divide(
        1, np.sqrt(survey.variance), out=np.zeros_like(survey.mean), where=survey.variance > 0
    )
    means, p_values = np.empty((2, n_regimes, matrix.shape[1]))

    def fill(columns: np.ndarray, band: Matrix) -> None:
        function = functools.partial(_shifted_sums, n_regimes=n_regimes)
        shifts = Operation(function, (shifted,), (survey.mean[columns], factor[columns]), np.add)
        totals, table = band.run(ops.group_sums(labels, n_regimes), shifts)
        counts, sums, cubes = table[:n_regimes], table[n_regimes:-1], table[-1]
        sums = sums.reshape(-1, n_regimes, columns.size)
        with np.errstate(all="ignore"):
            means[:, columns] = totals / counts
            p_value = _p_values(sums, sizes / sizes.sum(), survey.n_valid[columns], cubes)
        p_values[:, columns] = np.where(counts > 0, p_value, np.nan)

    map_bands(fill, matrix, (shifted.shape[1] + 1) * n_regimes, room)
    return means, p_values


def _shifted(labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Each row's label under evenly spaced circular shifts among ``rows``; the first is none."""
    n_shifts = min(_N_SHIFTS, rows.size)
    shifted = np.full((labels.size, n_shifts), -1, np.int16)
    series = labels[rows].astype(np.int16)
    rolled = [np.roll(series, at * rows.size // n_shifts) for at in range(n_shifts)]
    shifted[rows] = np.stack(rolled, axis=1)
    return shifted


def _p_values(
    sums: np.ndarray, share: np.ndarray, n_valid: np.ndarray, cubes: np.ndarray
) -> np.ndarray:
    """Student's t of the unshifted sum against the others, drawn in where the data are skewed."""
    freedom = len(sums) - 1
    spread = np.sqrt(np.einsum("src,src->rc", sums[1:], sums[1:]).astype(np.float64) / freedom)
    t = sums[0] / spread
    # The spread in excess of independent snapshots' tells how few of them there are in effect.
    per_snapshot = spread / (n_valid * share * (1 - share))
    skew = _SKEW_OF_MEMORY * cubes / n_valid * (1 - 2 * share) * per_snapshot
    skew, t = np.maximum(skew * np.sign(t), 1e-6), np.abs(t)
    # The cube root of Wilson and Hilferty makes a gamma variable of this skewness nearly normal.
    t = np.minimum(t, 6 / skew * (np.cbrt(1 + skew * t / 2) - 1) + skew / 6)
    return np.where((spread > 0) & (share < 1), 2 * stdtr(freedom, -t), 1)


def _shifted_sums(
    tile: np.ndarray, shifted: np.ndarray, mean: np.ndarray, factor: np.ndarray, *, n_regimes: int
) -> np.ndarray:
    """Rows: each regime's count; its sum of standard scores under each shift; the sum of cubes."""
    table = np.zeros(((shifted.shape[1] + 1) * n_regimes + 1, tile.shape[1]), np.float32)
    rows = np.flatnonzero(shifted[:, 0] >= 0)
    if rows.size:
        # Slot 0 of the table is the counts, so shift s is in slot s + 1.
        slots = shifted[rows] + n_regimes * np.arange(1, shifted.shape[1] + 1, dtype=np.int32)
        _add_by_spell(tile, rows, slots, n_regimes, mean, factor, table)
    return table


@vector_kernel
def _add_by_spell(
    tile: np.ndarray,
    rows: np.ndarray,
    slots: np.ndarray,
    n_regimes: int,
    mean: np.ndarray,
    factor: np.ndarray,
    table: np.ndarray,
) -> None:
    """A spell's sum is a difference of running sums, so shifts cost only where labels change."""
    for start in range(0, tile.shape[1], _COLUMNS_IN_CACHE):
        width = min(_COLUMNS_IN_CACHE, tile.shape[1] - start)
        sums, running = np.zeros((len(table), width)), np.zeros(width)
        at_opening = np.zeros((slots.shape[1], width))
        centre, scale = mean[start:], factor[start:]
        for i in range(rows.size):
            row, regime = tile[rows[i], start:], slots[i, 0] - n_regimes
            for j in range(width):
                score = (row[j] - centre[j]) * scale[j] if row[j] == row[j] else 0.0
                sums[regime, j] += 1.0 if row[j] == row[j] else 0.0
                running[j] += score
                sums[-1, j] += score * score * score
            for shift in range(slots.shape[1]):
                slot = slots[i, shift]
                if i + 1 == rows.size or slot != slots[i + 1, shift]:
                    for j in range(width):
                        sums[slot, j] += running[j] - at_opening[shift, j]
                        at_opening[shift, j] = running[j]
        for slot in range(len(table)):
            out = table[slot, start:]
            for j in range(width):
                out[j] = sums[slot, j]

"""The passes over a matrix that the algorithms are built from."""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from xr_regimes.numerics.compiled import vector_kernel
from xr_regimes.numerics.fields.matrix import Matrix, Operation
from xr_regimes.numerics.fields.overlap import group_sizes
from xr_regimes.numerics.threads import spans


class Survey(NamedTuple):
    """Per column, over the values that are not NaN."""

    n_valid: np.ndarray
    first: np.ndarray
    mean: np.ndarray
    variance: np.ndarray


def survey(matrix: Matrix, is_used: np.ndarray | None = None) -> Survey:
    """Count, first value, mean and variance of each column, over the rows that are used.

    An infinity leaves the variance non-finite.
    """
    is_used = np.ones(matrix.shape[0], bool) if is_used is None else is_used
    operation = Operation(_survey_tile, (is_used,), down=_merge_surveys)
    count, first, mean, squares = matrix.run(operation)[0]
    return Survey(count, first, mean, squares / np.maximum(count, 1))


def _survey_tile(tile: np.ndarray, is_used: np.ndarray) -> np.ndarray:
    table = np.zeros((4, tile.shape[1]))
    count, first, total, squares = table
    _sum_about_first(tile, np.flatnonzero(is_used), count, first, total, squares)
    with np.errstate(all="ignore"):
        offset = total / np.maximum(count, 1)
        squares[:] = np.maximum(squares - offset * total, 0)
        total[:] = first + offset
    return table


@vector_kernel
def _sum_about_first(
    tile: np.ndarray,
    rows: np.ndarray,
    count: np.ndarray,
    first: np.ndarray,
    total: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Sums about each column's first value, which keeps the variance of kelvins exact."""
    for i in rows:
        for j in range(tile.shape[1]):
            value = np.float64(tile[i, j])
            origin = value if (count[j] == 0) & (value == value) else first[j]
            step = value - origin if value == value else 0.0
            first[j] = origin
            count[j] += 1.0 if value == value else 0.0
            total[j] += step
            squares[j] += step * step


def _merge_surveys(upper: np.ndarray, lower: np.ndarray) -> np.ndarray:
    count = upper[0] + lower[0]
    share = lower[0] / np.maximum(count, 1)
    with np.errstate(all="ignore"):
        step = lower[2] - upper[2]
        squares = upper[3] + lower[3] + step**2 * upper[0] * share
        mean = upper[2] + step * share
    return np.stack([count, np.where(upper[0] > 0, upper[1], lower[1]), mean, squares])


def rows_with_data() -> Operation:
    """Whether each row has any value."""
    return Operation(_has_data, across=np.logical_or)


def _has_data(tile: np.ndarray) -> np.ndarray:
    return ~np.isnan(np.fmax.reduce(tile, axis=1))


def take(rows: np.ndarray, n_rows: int) -> Operation:
    """The given distinct rows, in ascending order."""
    chosen = np.zeros(n_rows, bool)
    chosen[rows] = True
    return Operation(_take, per_row=(chosen,))


def _take(tile: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    return tile[chosen]


def products(patterns: np.ndarray) -> Operation:
    """``matrix @ patterns.T``."""
    return Operation(_products, per_column=(patterns,), across=np.add, uses_blas=True)


def _products(tile: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    return tile @ patterns.astype(tile.dtype, copy=False).T


def combinations(coefficients: np.ndarray) -> Operation:
    """``coefficients.T @ matrix``: one combination of the rows per column of coefficients."""
    return Operation(_combinations, per_row=(coefficients,), down=np.add, uses_blas=True)


def _combinations(tile: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    return coefficients.astype(tile.dtype, copy=False).T @ tile


def group_sums(labels: np.ndarray, n_groups: int) -> Operation:
    """float64 sums of the rows of each label, shaped (group, column); -1 is in no group."""
    function = functools.partial(_group_sums, n_groups=n_groups, count_values=False)
    return Operation(function, per_row=(labels.astype(np.int32, copy=False),), down=np.add)


def group_means(
    matrix: Matrix, labels: np.ndarray, n_groups: int, *, has_gaps: bool = True
) -> np.ndarray:
    """float64 means of the values that each group has, NaN where it has none.

    Without ``has_gaps``, values are not counted, and NaN is taken as zero.
    """
    most = max(64, min(matrix.budget, 2**24) // (4 * matrix.shape[1]))
    if n_groups > most:  # every tile holds a sum for every group
        batches = [
            (
                np.where((labels >= b.start) & (labels < b.stop), labels - b.start, -1),
                b.stop - b.start,
            )
            for b in spans(n_groups, most)
        ]
        return np.concatenate([group_means(matrix, *b, has_gaps=has_gaps) for b in batches])
    function = functools.partial(_group_sums, n_groups=n_groups, count_values=has_gaps)
    totals = matrix.run(Operation(function, per_row=(labels.astype(np.int32),), down=np.add))[0]
    counts = totals[n_groups:] if has_gaps else group_sizes(labels, n_groups)[:, None]
    with np.errstate(invalid="ignore"):
        return totals[:n_groups] / counts


def _group_sums(
    tile: np.ndarray, labels: np.ndarray, *, n_groups: int, count_values: bool
) -> np.ndarray:
    totals = np.zeros((n_groups * (1 + count_values), tile.shape[1]))
    _add_to_groups(tile, labels, totals[:n_groups], totals[n_groups:])
    return totals


@vector_kernel
def _add_to_groups(
    tile: np.ndarray, labels: np.ndarray, sums: np.ndarray, counts: np.ndarray
) -> None:
    """Add each row's values to its group, and count them if ``counts`` has rows."""
    for i in range(tile.shape[0]):
        group = labels[i]
        if group < 0:
            continue
        for j in range(tile.shape[1]):
            sums[group, j] += tile[i, j] if tile[i, j] == tile[i, j] else 0.0
        if counts.shape[0]:
            for j in range(tile.shape[1]):
                counts[group, j] += 1.0 if tile[i, j] == tile[i, j] else 0.0


def own_distances(centres: np.ndarray, labels: np.ndarray) -> Operation:
    """float64 squared distance from each row to the centre of its label; NaN at -1."""
    per_row = (labels.astype(np.int32, copy=False),)
    return Operation(_own_distances, per_row, (centres.astype(np.float64),), across=np.add)


def squared_norms(matrix: Matrix, origin: np.ndarray | None = None) -> Operation:
    """float64 squared distance from each row to ``origin``, by default zero."""
    origin = np.zeros(matrix.shape[1]) if origin is None else origin
    return own_distances(origin[None], np.zeros(matrix.shape[0], np.int32))


def _own_distances(tile: np.ndarray, labels: np.ndarray, centres: np.ndarray) -> np.ndarray:
    squared = np.full(len(tile), np.nan)
    _fill_own_distances(tile, labels, centres, squared)
    return squared


@vector_kernel
def _fill_own_distances(
    tile: np.ndarray, labels: np.ndarray, centres: np.ndarray, squared: np.ndarray
) -> None:
    for i in range(tile.shape[0]):
        group = labels[i]
        if group >= 0:
            total = 0.0
            for j in range(tile.shape[1]):
                step = tile[i, j] - centres[group, j]
                total += step * step
            squared[i] = total

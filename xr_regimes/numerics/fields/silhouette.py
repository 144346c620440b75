"""Exact silhouettes of any number of labellings, from one visit to each pair of rows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from xr_regimes.numerics.compiled import vector_kernel
from xr_regimes.numerics.fields import operations as ops
from xr_regimes.numerics.fields.matrix import Matrix
from xr_regimes.numerics.fields.overlap import group_sizes
from xr_regimes.numerics.memory import require_memory
from xr_regimes.numerics.progress import progress_bar

MOST_SNAPSHOTS = 200_000

_PRODUCT_ERROR = 3e-7  # of a float32 dot product, relative to the squared norms
_TOLERATED_ERROR = 5e-5


def check_size(n_snapshots: int) -> None:
    """Refuse a record whose pairs would take hours."""
    if n_snapshots > MOST_SNAPSHOTS:
        raise ValueError(
            f"Exact silhouettes of {n_snapshots:,} snapshots need {n_snapshots**2 / 2:.1e} "
            f"distances; the limit is {MOST_SNAPSHOTS:,} snapshots. Pass every n-th one, as in "
            f"data.isel(time=slice(None, None, {-(-n_snapshots // 50_000)}))."
        )


def silhouettes(
    matrix: Matrix, labellings: Sequence[np.ndarray], progress: bool | None
) -> np.ndarray:
    """Silhouettes shaped (labelling, row): NaN at -1, and throughout with under two groups."""
    sizes = [group_sizes(labels, labels.max() + 1) for labels in labellings]
    starts = np.cumsum([0, *map(len, sizes)])
    require_memory(
        24 * int(starts[-1]) * matrix.shape[0],
        f"Silhouettes of {matrix.shape[0]:,} snapshots in {starts[-1]:,} regimes",
        "Use fewer regimes or candidates, or every n-th snapshot.",
    )
    groups = np.stack(
        [
            np.where(labels < 0, -1, labels + at)
            for labels, at in zip(labellings, starts, strict=False)
        ],
        axis=1,
    )
    norms = matrix.run(ops.squared_norms(matrix))[0]
    for dtype in (np.float32, np.float64):
        totals = _distance_totals(matrix, norms.astype(dtype), groups, starts[-1], progress)
        inner, outer = np.stack(
            [
                _mean_distances(totals[:, at : at + len(size)], labels, size)
                for labels, size, at in zip(labellings, sizes, starts, strict=False)
            ],
            axis=1,
        )
        # Within very tight groups, float32 loses the distances to cancellation.
        error = _PRODUCT_ERROR * norms
        with np.errstate(all="ignore"):
            error = np.fmin(error / (2 * inner), np.sqrt(error)) / np.maximum(inner, outer)
        if not (error > _TOLERATED_ERROR).any():
            break
    with np.errstate(invalid="ignore"):
        return np.where(inner == outer, 0.0, (outer - inner) / np.maximum(inner, outer))


def _mean_distances(totals: np.ndarray, labels: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """To the rest of the own group and to the nearest other; equal for a group of one."""
    if np.count_nonzero(sizes) < 2:
        return np.full((2, len(labels)), np.nan)
    rows = np.arange(len(labels))
    means = np.where(sizes > 0, totals / np.maximum(sizes, 1), np.inf)
    means[rows, labels] = np.inf
    outer = means.min(axis=1)
    inner = totals[rows, labels] / np.maximum(sizes[labels] - 1, 1)
    return np.where(labels < 0, np.nan, [np.where(sizes[labels] > 1, inner, outer), outer])


def _distance_totals(
    matrix: Matrix, norms: np.ndarray, groups: np.ndarray, n_groups: int, progress: bool | None
) -> np.ndarray:
    n_rows = matrix.shape[0]
    totals = np.zeros((n_rows, n_groups))
    with progress_bar("Silhouette pairs", n_rows**2, progress) as bar:
        for first, second, sides in matrix.pairs(_block_totals, (norms, groups), norms.dtype.type):
            for rows, (present, sums) in zip((first, second), sides, strict=False):
                totals[rows, present] += sums
            bar.update(len(sides) * (first.stop - first.start) * (second.stop - second.start))
    return totals


def _block_totals(
    products: np.ndarray, is_diagonal: bool, first: list[np.ndarray], second: list[np.ndarray]
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For the rows on each side of a block, their summed distances to the other side's groups."""
    distances = np.require(products, requirements=["C", "W"])
    _to_distances(distances, np.array(first[0]), np.array(second[0]))
    if is_diagonal:
        np.fill_diagonal(distances, 0)
        return [_by_group(distances, second[1])]
    return [_by_group(distances, second[1]), _by_group(distances.T, first[1])]


def _by_group(distances: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    present, place = np.unique(groups, return_inverse=True)
    membership = np.zeros((len(groups), present.size), distances.dtype)
    np.put_along_axis(membership, place.reshape(groups.shape), 1, axis=1)
    return present[present >= 0], distances @ membership[:, present >= 0]


@vector_kernel
def _to_distances(products: np.ndarray, first: np.ndarray, second: np.ndarray) -> None:
    zero = products.dtype.type(0)
    for i in range(first.size):
        for j in range(second.size):
            squared = (first[i] - products[i, j]) + (second[j] - products[i, j])
            products[i, j] = np.sqrt(squared if squared > zero else zero)

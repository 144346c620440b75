"""How two labellings of the same snapshots overlap. The label -1 is in no group."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np


def group_sizes(labels: np.ndarray, n_groups: int) -> np.ndarray:
    """Members of each group."""
    return np.bincount(labels.ravel() + 1, minlength=n_groups + 1)[1:]


def contingency(first: np.ndarray, second: np.ndarray, n_first: int, n_second: int) -> np.ndarray:
    """Snapshots with each pair of labels; row 0 and column 0 count the label -1."""
    pairs = (first.astype(np.int64) + 1) * (n_second + 1) + second + 1
    shape = (n_first + 1, n_second + 1)
    return np.bincount(pairs.ravel(), minlength=shape[0] * shape[1]).reshape(shape)


def jaccard_matrix(
    first: np.ndarray, second: np.ndarray, n_first: int, n_second: int
) -> np.ndarray:
    """Intersection over union for each pair of groups; 0 where both are empty."""
    table = contingency(first, second, n_first, n_second)
    return _jaccard(table[1:, 1:], _summed_sizes(table))


def _summed_sizes(table: np.ndarray) -> np.ndarray:
    return table[1:].sum(axis=1)[:, None] + table[:, 1:].sum(axis=0)


def _jaccard(shared: np.ndarray, summed_sizes: np.ndarray) -> np.ndarray:
    return shared / np.maximum(summed_sizes - shared, 1)


def overlap_test(
    first: np.ndarray,
    second: np.ndarray,
    n_groups: tuple[int, int],
    by_shifts: bool,
    n: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The Jaccard matrix, its mean with ``second`` shifted or shuffled, and one-sided p-values.

    Labels move only among the snapshots that both label: a shared mask is no sign of agreement.
    """
    table = contingency(first, second, *n_groups)
    shared, summed_sizes = table[1:, 1:], _summed_sizes(table)
    in_both = np.minimum(first, second) >= 0
    samples = (
        _shifted_tables(first[in_both], second[in_both], n_groups, n, rng)
        if by_shifts
        else _shuffled_tables(shared, n, rng)
    )
    total, as_many, n_samples = np.zeros(shared.shape), np.zeros(shared.shape), 0
    for sample in samples:
        total += _jaccard(sample, summed_sizes)
        as_many += sample >= shared
        n_samples += 1
    return _jaccard(shared, summed_sizes), total / n_samples, (1 + as_many) / (1 + n_samples)


def _shifted_tables(
    first: np.ndarray,
    second: np.ndarray,
    n_groups: tuple[int, int],
    n: int,
    rng: np.random.Generator,
) -> Iterator[np.ndarray]:
    """Under ``n`` distinct circular shifts, or under all if there are no more."""
    offsets, twice = first.astype(np.intp) * n_groups[1], np.tile(second.astype(np.intp), 2)
    for shift in 1 + rng.choice(first.size - 1, min(n, first.size - 1), replace=False):
        pairs = offsets + twice[shift : shift + first.size]
        yield np.bincount(pairs, minlength=n_groups[0] * n_groups[1]).reshape(n_groups)


def _shuffled_tables(shared: np.ndarray, n: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Under a shuffle each entry is hypergeometric, so it is drawn without shuffling anything."""
    rows, columns = shared.sum(axis=1, keepdims=True), shared.sum(axis=0)
    for _ in range(n):
        yield rng.hypergeometric(rows, rows.sum() - rows, columns)


def by_falling_size(labels: np.ndarray) -> np.ndarray:
    """Labels renumbered from 0 by falling size; ties go to the group that appears first."""
    groups, first, sizes = np.unique(labels, return_index=True, return_counts=True)
    order = [group for group in groups[np.lexsort((first, -sizes))] if group >= 0]
    numbers = np.full(groups.max() + 2, -1, np.int32)
    numbers[order] = np.arange(len(order))
    return numbers[labels]

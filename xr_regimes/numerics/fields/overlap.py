"""How two labellings of the same snapshots overlap. The label -1 is in no group."""

from __future__ import annotations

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
    shared = table[1:, 1:]
    union = table[1:].sum(axis=1)[:, None] + table[:, 1:].sum(axis=0) - shared
    return shared / np.maximum(union, 1)


def by_falling_size(labels: np.ndarray) -> np.ndarray:
    """Labels renumbered from 0 by falling size; ties go to the group that appears first."""
    groups, first, sizes = np.unique(labels, return_index=True, return_counts=True)
    order = [group for group in groups[np.lexsort((first, -sizes))] if group >= 0]
    numbers = np.full(groups.max() + 2, -1, np.int32)
    numbers[order] = np.arange(len(order))
    return numbers[labels]

"""The search for good minima of k-means, among points of few coordinates."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from xr_regimes.numerics.fields import operations as ops
from xr_regimes.numerics.fields.hartigan import Points, descend, squared_distances
from xr_regimes.numerics.fields.matrix import as_tile
from xr_regimes.numerics.fields.overlap import group_sizes
from xr_regimes.numerics.progress import progress_bar
from xr_regimes.numerics.threads import spans, stop_if_abandoned, thread_map

_FINALISTS = 5
_STARTS_PER_BATCH = 32
_RELOCATIONS_PER_BATCH = 6
_USUAL_ROWS = 15_000  # fewer rows have more chance minima, and get more relocations


class Partition(NamedTuple):
    """Labels, with each cluster's float64 sum of rows and its size."""

    labels: np.ndarray
    sums: np.ndarray
    counts: np.ndarray

    @property
    def explained(self) -> float:
        """The total sum of squares less the within-cluster one."""
        return float(np.einsum("kj,kj->k", self.sums, self.sums) @ (1 / self.counts))

    @property
    def centres(self) -> np.ndarray:
        return (self.sums / self.counts[:, None]).astype(np.float32)


def explore(
    rows: np.ndarray,
    k: int,
    n_init: int,
    max_iter: int,
    seed: int,
    progress: bool | None = False,
    *,
    relocate: bool = False,
) -> list[Partition]:
    """The best few distinct minima that ``n_init`` starts reach, best first.

    With ``relocate``, if they reach several, further starts set out from the best.
    """
    points = Points(rows)
    total, is_light = sum_of_squares(points.rows), rows.size * k < 2**19
    best: list[Partition] = []

    def start(index: int) -> Partition:
        rng = np.random.default_rng([seed, index + 1])
        if index < n_init:
            labels = _seed_labels(points, k, rng)
        else:
            labels = _relocated(points, best[0], index % k, rng)
        sums = ops.group_sums(labels, k).function(points.rows, labels)
        partition = Partition(labels, sums, group_sizes(labels, k).astype(np.float64))
        descend(points, *partition, max_iter)
        bar.update()
        return partition

    def run(indices: range, per_batch: int) -> None:
        for batch in (indices[span] for span in spans(len(indices), per_batch)):
            # On light work, threads would only queue for the GIL.
            found = list(map(start, batch)) if is_light else thread_map(start, batch)
            best[:] = _best_distinct(best + found, total)

    with progress_bar("k-means starts", n_init, progress) as bar:
        run(range(n_init), _STARTS_PER_BATCH)
        if relocate and len(best) > 1:
            bar.total = n_init + round(n_init * min(3, math.sqrt(_USUAL_ROWS / len(rows))))
            run(range(n_init, bar.total), _RELOCATIONS_PER_BATCH)
    return best


def _relocated(
    points: Points, partition: Partition, cluster: int, rng: np.random.Generator
) -> np.ndarray:
    """Labels with one cluster dissolved, and founded anew by one point."""
    k, squared = len(partition.counts), squared_distances(points.rows, partition.centres)
    squared[:, cluster] = np.inf
    labels = squared.argmin(axis=1).astype(np.int32)
    labels[rng.integers(len(labels))] = cluster
    return labels if group_sizes(labels, k).all() else partition.labels.copy()


def sum_of_squares(points: np.ndarray) -> float:
    return float(np.einsum("ij,ij->i", points, points).sum(dtype=np.float64))


def _best_distinct(partitions: list[Partition], total: float) -> list[Partition]:
    kept: list[Partition] = []
    for partition in sorted(partitions, key=lambda partition: -partition.explained):
        if len(kept) < _FINALISTS and not any(
            _nearly_same(partition, other, total) for other in kept
        ):
            kept.append(partition)
    return kept


def _nearly_same(first: Partition, second: Partition, total: float) -> bool:
    """Whether each centre has a twin, so close that a swap would hardly change the inertia."""
    apart = squared_distances(as_tile(first.centres), second.centres).min(axis=1)
    return bool(apart @ first.counts <= 1e-4 * abs(total - first.explained))


def _seed_labels(points: Points, k: int, rng: np.random.Generator) -> np.ndarray:
    """Greedy k-means++: each seed is the best of a few, drawn by their squared distance."""
    trials = 4 * -(-(2 + int(np.log(k))) // 4)  # distances come four at a time
    seeds = [int(rng.integers(len(points.rows)))]
    labels = np.zeros(len(points.rows), np.int32)
    nearest = points.squared_distances_from(seeds)[0]
    for cluster in range(1, k):
        stop_if_abandoned()
        cumulative = np.cumsum(nearest, dtype=np.float64)
        if cumulative[-1] > 0:
            drawn = np.searchsorted(cumulative, rng.random(trials) * cumulative[-1], side="right")
        else:  # the sketch tells no more points apart
            drawn = np.setdiff1d(np.arange(k), seeds)[:1]
        options = np.minimum(points.squared_distances_from(drawn), nearest)
        choice = options.sum(axis=1).argmin()
        np.putmask(labels, options[choice] < nearest, cluster)
        nearest = options[choice]
        seeds.append(drawn[choice])
    labels[seeds] = np.arange(k)
    return labels

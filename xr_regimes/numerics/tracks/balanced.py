"""Compact clusters of equal size, in time proportional to the number of points.

Bisection gathers the points in small pieces, a few dozen to a cluster, and the pieces are clustered
first. Few clusters are solved at once, from several starts; many are solved in patches that are
redrawn between rounds. The pieces are then split until they are points, with a few more steps after
each split.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from xr_regimes.numerics.progress import progress_bar
from xr_regimes.numerics.threads import thread_map
from xr_regimes.numerics.tracks.bisection import bisection_order, even_edges, even_labels
from xr_regimes.numerics.tracks.groups import group_means, group_order
from xr_regimes.numerics.tracks.transport import settle

_SPLIT = 4


class Effort(NamedTuple):
    """How hard the solver works."""

    pieces: int = 32  # per cluster at the coarsest level; a power of two
    patch: int = 512  # clusters that are solved together
    starts: int = 8  # if one patch holds every cluster; halved once it is half full
    rounds: int = 4  # if not
    steps: int = 28  # of each start or round
    fine_steps: int = 8  # after each split


USUAL_EFFORT = Effort()


class _Solution(NamedTuple):
    labels: np.ndarray  # of the points or pieces
    prices: np.ndarray  # of the clusters; comparable only within a patch
    patches: np.ndarray  # of the clusters, numbered in the order of their bisection


def balanced_labels(
    points: np.ndarray, k: int, seed: int, progress: bool | None, effort: Effort = USUAL_EFFORT
) -> np.ndarray:
    """Labels of ``k`` clusters whose sizes differ by at most 1."""
    n = len(points)
    if k in (1, n):
        return even_labels(n, k)
    rng = np.random.default_rng(seed)
    counts = (effort.pieces * _SPLIT**level for level in itertools.count())
    pieces = list(itertools.takewhile(lambda count: 2 * k * count <= n, counts))
    order = bisection_order(points, k, rng, pieces=max(pieces, default=1))
    points = points.take(order, axis=0)
    coarse, *finer = [_piece_means(points, k * count) for count in pieces] + [points]
    with progress_bar("Clustering", effort.rounds + len(finer), progress) as bar:
        if k <= effort.patch:
            solution = _best_start(coarse, k, rng, effort)
            bar.update(effort.rounds)
        else:
            solution = _in_rounds(coarse, k, rng, effort, bar.update)
        for level in finer:
            labels = np.repeat(
                solution.labels, np.diff(even_edges(len(level), len(solution.labels)))
            )
            solution = solution._replace(labels=labels)
            if level is points and solution.patches.any():
                _even_out_patches(points, labels, solution.patches)
            _settle_patches(level, solution, effort.fine_steps)
            bar.update()
    labels = np.empty(n, np.int64)
    labels[order] = solution.labels
    return labels


def _piece_means(points: np.ndarray, parts: int) -> np.ndarray:
    edges = even_edges(len(points), parts)
    return np.add.reduceat(points, edges[:-1]) / np.diff(edges)[:, None]


def _best_start(points: np.ndarray, k: int, rng: np.random.Generator, effort: Effort) -> _Solution:
    def attempt(rng: np.random.Generator) -> tuple[float, _Solution]:
        labels, prices = _bisected(points, k, rng, aim=2), np.zeros(k)
        cost = settle(points, labels, prices, effort.steps)
        return cost, _Solution(labels, prices, np.zeros(k, np.int64))

    starts = effort.starts if 2 * k <= effort.patch else -(-effort.starts // 2)
    return min(thread_map(attempt, rng.spawn(starts)), key=lambda outcome: outcome[0])[1]


def _in_rounds(
    points: np.ndarray, k: int, rng: np.random.Generator, effort: Effort, tick: Callable[[], Any]
) -> _Solution:
    labels = even_labels(len(points), k)
    for _ in range(effort.rounds):
        # Poorly aimed cuts fall in new places, so that no seam lasts.
        patches = _bisected(group_means(labels, points, k), -(-k // effort.patch), rng, aim=1)
        solution = _Solution(labels, np.zeros(k), patches)
        _settle_patches(points, solution, effort.steps)
        tick()
    return solution


def _bisected(points: np.ndarray, parts: int, rng: np.random.Generator, aim: int) -> np.ndarray:
    labels = np.empty(len(points), np.int64)
    labels[bisection_order(points, parts, rng, aim=aim)] = even_labels(len(points), parts)
    return labels


def _members(labels: np.ndarray, k: int) -> list[np.ndarray]:
    return np.split(group_order(labels, k), np.cumsum(np.bincount(labels, minlength=k))[:-1])


def _settle_patches(points: np.ndarray, solution: _Solution, steps: int) -> None:
    labels, prices, patches = solution
    count, local = patches.max() + 1, np.empty(len(patches), np.int64)

    def settle_patch(job: tuple[np.ndarray, np.ndarray]) -> None:
        clusters, rows = job
        local[clusters] = np.arange(len(clusters))
        own_labels, own_prices = local[labels[rows]], prices[clusters]
        settle(points.take(rows, axis=0), own_labels, own_prices, steps)
        labels[rows], prices[clusters] = clusters[own_labels], own_prices

    jobs = zip(_members(patches, count), _members(patches[labels], count), strict=True)
    thread_map(settle_patch, jobs)


def _even_out_patches(points: np.ndarray, labels: np.ndarray, patches: np.ndarray) -> None:
    """Hand points across the seams until each patch has its share, which uneven pieces upset."""
    from scipy.spatial import KDTree

    k, count = len(patches), patches.max() + 1
    centers, members, sizes = (
        group_means(labels, points, k),
        _members(labels, k),
        np.bincount(labels),
    )
    by_patch, edges = group_order(patches, count), even_edges(k, count)
    pending = [(0, count)]
    while pending:
        first, last = pending.pop()
        middle = (first + last) // 2
        if middle == first:
            continue
        pending += [(first, middle), (middle, last)]
        givers, takers = (
            by_patch[edges[first] : edges[middle]],
            by_patch[edges[middle] : edges[last]],
        )
        share = edges[middle] * len(points) // k - edges[first] * len(points) // k
        surplus = sizes[givers].sum() - share
        if surplus < 0:
            givers, takers, surplus = takers, givers, -surplus
        distances, nearest = KDTree(centers[takers]).query(centers[givers])
        for place in itertools.cycle(np.argsort(distances, kind="stable")):
            if not surplus:
                break
            a, b = givers[place], takers[nearest[place]]
            rows = members[a][np.argsort(points[members[a]] @ (centers[a] - centers[b]))]
            moved = min(surplus, len(rows) // 8)
            labels[rows[:moved]] = b
            members[a], members[b] = rows[moved:], np.append(members[b], rows[:moved])
            sizes[a], sizes[b], surplus = sizes[a] - moved, sizes[b] + moved, surplus - moved

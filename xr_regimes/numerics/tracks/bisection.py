"""Ordering points by recursive bisection, so that runs of equal length are compact."""

from __future__ import annotations

import numpy as np

from xr_regimes.numerics.compiled import inlined, kernel

_AXIS_SAMPLE = 64
_DIRECTIONS = 101


def even_edges(n: int, parts: int) -> np.ndarray:
    """Edges of ``parts`` consecutive runs that cover ``n`` and differ in length by at most 1."""
    return np.arange(parts + 1) * n // parts


def even_labels(n: int, parts: int) -> np.ndarray:
    """For each of ``n`` places, the run of `even_edges` that holds it."""
    return np.repeat(np.arange(parts), np.diff(even_edges(n, parts)))


def bisection_order(
    points: np.ndarray, parts: int, rng: np.random.Generator, *, pieces: int = 1, aim: int = 3
) -> np.ndarray:
    """An order in which the ``parts`` even runs are compact, as are the ``pieces`` of each.

    Every cut is across a random direction, turned towards the principal axis by ``aim`` steps of
    the power method. ``pieces`` is a power of two.
    """
    order = np.arange(len(points))
    edges = even_edges(len(points), parts * pieces)
    directions = rng.standard_normal((_DIRECTIONS, points.shape[1]))
    keys, scratch = np.empty(len(points)), np.empty((3, points.shape[1]))
    pending = np.empty((128, 2), np.int64)
    _bisect(points, order, edges, pieces, directions, aim, keys, scratch, pending)
    return order


@kernel
def _bisect(
    points: np.ndarray,
    order: np.ndarray,
    edges: np.ndarray,
    pieces: int,
    directions: np.ndarray,
    aim: int,
    keys: np.ndarray,
    scratch: np.ndarray,
    pending: np.ndarray,
) -> None:
    """Cut ranges of runs in two until each is one run, never through a part until it is alone."""
    pending[0, 0], pending[0, 1] = 0, len(edges) - 1
    depth, cuts = 1, 0
    while depth:
        depth -= 1
        first, last = pending[depth, 0], pending[depth, 1]
        if last - first < 2:
            continue
        unit = pieces if last - first > pieces else 1
        middle = first + (last - first) // unit // 2 * unit
        cuts += 1
        for j in range(points.shape[1]):
            scratch[0, j] = directions[cuts % len(directions), j]
        _project(points, order, edges[first], edges[last], aim, scratch, keys)
        _select(keys, order, edges[first], edges[last] - 1, edges[middle])
        pending[depth, 0], pending[depth, 1] = middle, last
        pending[depth + 1, 0], pending[depth + 1, 1] = first, middle
        depth += 2


@inlined
def _project(
    points: np.ndarray,
    order: np.ndarray,
    start: int,
    stop: int,
    aim: int,
    scratch: np.ndarray,
    keys: np.ndarray,
) -> None:
    """Turn the direction ``scratch[0]`` towards the range's long axis, and project on it."""
    axis, mean, turned = 0, 1, 2
    width = points.shape[1]
    stride = 1 + (stop - start) // _AXIS_SAMPLE
    for j in range(width):
        total = 0.0
        for i in range(start, stop, stride):
            total += points[order[i], j]
        scratch[mean, j] = total / ((stop - start - 1) // stride + 1)
    for _ in range(aim):
        for j in range(width):
            scratch[turned, j] = 1e-12 * scratch[axis, j]  # survives a sample with no spread
        for i in range(start, stop, stride):
            along = 0.0
            for j in range(width):
                along += (points[order[i], j] - scratch[mean, j]) * scratch[axis, j]
            for j in range(width):
                scratch[turned, j] += along * (points[order[i], j] - scratch[mean, j])
        for j in range(width):
            scratch[axis, j] = scratch[turned, j]
    for i in range(start, stop):
        along = 0.0
        for j in range(width):
            along += points[order[i], j] * scratch[axis, j]
        keys[i] = along


@inlined
def _select(keys: np.ndarray, order: np.ndarray, low: int, high: int, rank: int) -> None:
    """Quickselect on ``keys[low : high + 1]``, moving ``order`` along. Ties cost nothing extra."""
    state = low + 1
    while low < high:
        state = state * 48271 % 2147483647  # tracks are too orderly for a fixed pivot
        pivot = keys[low + state % (high - low + 1)]
        left, right = low, high
        while left <= right:
            while keys[left] < pivot:
                left += 1
            while keys[right] > pivot:
                right -= 1
            if left <= right:
                keys[left], keys[right] = keys[right], keys[left]
                order[left], order[right] = order[right], order[left]
                left += 1
                right -= 1
        if right < rank:
            low = left
        if rank < left:
            high = right

"""Distances to centres, and Hartigan's descent of the k-means objective.

A point moves whenever that lowers the within-cluster sum of squares, counting the shift of both
centres. Every state that this leaves alone is also a fixed point of Lloyd's iteration, but not the
reverse, so it ends in better minima, and in fewer sweeps.
"""

from __future__ import annotations

import numpy as np

from xr_regimes.numerics.compiled import vector_kernel
from xr_regimes.numerics.fields.matrix import Operation, as_tile
from xr_regimes.numerics.threads import stop_if_abandoned

# A move must gain more than rounding could, or ties would cycle.
LEAST_GAIN = 1e-6

_PANEL = 4096
_WORK_PER_CALL = 4e9
# In many dimensions a centre's shift is nearly perpendicular to most points, so it changes their
# distances by a fraction of its length. Only speed rests on this: the last sweep skips nothing.
_SHIFT_EFFECT = 0.35


def distances(centres: np.ndarray) -> Operation:
    """Squared distances shaped (row, centre), at the precision of ``centres``."""
    return Operation(squared_distances, per_column=(centres,), across=np.add)


def squared_distances(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Squared distances shaped (point, centre), from differences: nothing cancels."""
    out = np.empty((len(centres), len(points)), centres.dtype)
    _fill_distances(points, np.require(centres, requirements=["C", "W"]), out)
    return out.T


def descend(
    points: np.ndarray, labels: np.ndarray, sums: np.ndarray, counts: np.ndarray, max_sweeps: int
) -> int:
    """Move points until none gains, updating the arguments. Returns the sweeps that moved any.

    ``sums`` and ``counts`` may include members that are not among ``points``; those stay put.
    """
    points = as_tile(points)
    per_call = max(2, int(_WORK_PER_CALL / (points.size * len(counts))))
    sweeps = 0
    while sweeps < max_sweeps:
        stop_if_abandoned()
        allowed = min(per_call, max_sweeps - sweeps)
        centres = (sums / counts[:, None]).astype(np.float32)
        scratch = np.zeros(len(points), np.float32), np.zeros((3, len(counts))), centres.copy()
        used = _sweep(points, labels, sums, counts, centres, allowed, *scratch)
        sweeps += used
        if used < allowed:
            break
    return sweeps


@vector_kernel
def _to_four(
    points: np.ndarray, i: int, centres: np.ndarray, first: int
) -> tuple[float, float, float, float]:
    """Squared distances from a point to four centres, which share each load of the point."""
    last = centres.shape[0] - 1
    a, b, c, d = first, min(first + 1, last), min(first + 2, last), min(first + 3, last)
    total_a = total_b = total_c = total_d = 0.0
    for start in range(0, points.shape[1], _PANEL):  # float32 sums stay short, and so accurate
        sum_a = sum_b = sum_c = sum_d = centres.dtype.type(0)
        for j in range(np.uint64(start), np.uint64(min(start + _PANEL, points.shape[1]))):
            value = points[i, j]
            sum_a += (value - centres[a, j]) * (value - centres[a, j])
            sum_b += (value - centres[b, j]) * (value - centres[b, j])
            sum_c += (value - centres[c, j]) * (value - centres[c, j])
            sum_d += (value - centres[d, j]) * (value - centres[d, j])
        total_a += sum_a
        total_b += sum_b
        total_c += sum_c
        total_d += sum_d
    return total_a, total_b, total_c, total_d


@vector_kernel
def _fill_distances(points: np.ndarray, centres: np.ndarray, out: np.ndarray) -> None:
    k = centres.shape[0]
    for i in range(points.shape[0]):
        for first in range(0, k, 4):
            four = _to_four(points, i, centres, first)
            for offset in range(min(4, k - first)):
                out[first + offset, i] = four[offset]


@vector_kernel
def _sweep(
    points: np.ndarray,
    labels: np.ndarray,
    sums: np.ndarray,
    counts: np.ndarray,
    centres: np.ndarray,
    max_sweeps: int,
    slack: np.ndarray,
    per_centre: np.ndarray,
    previous: np.ndarray,
) -> int:
    """Sweep, passing over points whose ``slack`` the centres' shifts have not yet used up."""
    k, width = centres.shape
    joining, shift, erosion = per_centre[0], per_centre[1], per_centre[2]
    for c in range(k):
        joining[c] = counts[c] / (counts[c] + 1)
    sweeps, visit_all = 0, True
    while sweeps < max_sweeps:
        moves = 0
        for i in range(points.shape[0]):
            own = labels[i]
            slack[i] -= erosion[own]
            if (slack[i] > 0 and not visit_all) or counts[own] < 2:
                continue
            stay, best, target = 0.0, 1e300, own
            for first in range(0, k, 4):
                four = _to_four(points, i, centres, first)
                for c in range(first, min(first + 4, k)):
                    stay = four[c - first] if c == own else stay
                    cost = 1e300 if c == own else four[c - first] * joining[c]
                    target = c if cost < best else target
                    best = min(cost, best)
            stay *= counts[own] / (counts[own] - 1)
            slack[i] = abs(np.sqrt(best) - np.sqrt(stay))
            if best < stay * (1 - LEAST_GAIN):
                labels[i] = target
                moves += 1
                for sign in (-1.0, 1.0):
                    c = own if sign < 0 else target
                    counts[c] += sign
                    joining[c] = counts[c] / (counts[c] + 1)
                    share = 1 / counts[c]
                    for j in range(width):
                        sums[c, j] += sign * points[i, j]
                        centres[c, j] = sums[c, j] * share
        if moves == 0 and visit_all:
            break
        sweeps += moves > 0
        visit_all = moves == 0
        _erode(centres, previous, shift, erosion)
    return sweeps


@vector_kernel
def _erode(
    centres: np.ndarray, previous: np.ndarray, shift: np.ndarray, erosion: np.ndarray
) -> None:
    """How much slack the members of each cluster lost as the centres left ``previous``."""
    largest = 0.0
    for c in range(centres.shape[0]):
        total = 0.0
        for j in range(centres.shape[1]):
            total += (centres[c, j] - previous[c, j]) * (centres[c, j] - previous[c, j])
            previous[c, j] = centres[c, j]
        shift[c] = np.sqrt(total)
        largest = max(largest, shift[c])
    for c in range(centres.shape[0]):
        erosion[c] = _SHIFT_EFFECT * (shift[c] + largest)

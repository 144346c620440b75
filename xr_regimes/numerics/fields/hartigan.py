"""Distances to centres, and Hartigan's descent of the k-means objective.

A point moves whenever that lowers the within-cluster sum of squares, counting the shift of both
centres. Every state that this leaves alone is also a fixed point of Lloyd's iteration, but not the
reverse, so it ends in better minima, and in fewer sweeps.
"""

from __future__ import annotations

import numpy as np

from xr_regimes.numerics.compiled import inlined, vector_kernel
from xr_regimes.numerics.fields.matrix import Operation, aligned_empty, as_tile
from xr_regimes.numerics.threads import stop_if_abandoned

# A move must gain more than rounding could, or ties would cycle.
LEAST_GAIN = 1e-6

_PANEL = 4096
_BLOCK = 128
_DUE_FOR_SCREEN = 32  # points of a block; fewer are quicker to visit one by one
_WORK_PER_CALL = 4e9


def distances(centres: np.ndarray) -> Operation:
    """Squared distances shaped (row, centre), at the precision of ``centres``."""
    return Operation(squared_distances, per_column=(centres,), across=np.add)


def squared_distances(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Squared distances shaped (point, centre), from differences: nothing cancels."""
    out = np.empty((len(centres), len(points)), centres.dtype)
    _fill_distances(points, np.require(centres, requirements=["C", "W"]), out)
    return out.T


class Points:
    """float32 rows. Short ones are also kept in transposed blocks, to be measured many at once."""

    def __init__(self, rows: np.ndarray) -> None:
        self.rows = as_tile(rows)
        n_rows, width = rows.shape
        is_worth_a_copy = width <= 32 or (width <= 128 and rows.nbytes <= 2**23)
        n_blocks, padded = -(-n_rows // _BLOCK) * is_worth_a_copy, 4 * -(-width // 4)
        blocks = aligned_empty((n_blocks * padded, _BLOCK), np.float32)
        self.blocks = blocks.reshape(n_blocks, padded, _BLOCK)
        if is_worth_a_copy:
            whole, rest = divmod(n_rows, _BLOCK)
            self.blocks[:, width:] = self.blocks[whole:] = 0
            by_point = self.blocks[:, :width].transpose(0, 2, 1)
            by_point[:whole] = rows[: whole * _BLOCK].reshape(whole, _BLOCK, width)
            by_point[whole:, :rest] = rows[whole * _BLOCK :]

    def squared_distances_from(self, chosen: np.ndarray | list[int]) -> np.ndarray:
        """Shaped (chosen row, row)."""
        if not len(self.blocks):
            return squared_distances(self.rows, self.rows[chosen]).T
        out = np.empty((len(chosen), len(self.blocks), _BLOCK), np.float32)
        _fill_blocks(self.blocks, self.rows[chosen], out)
        return out.reshape(len(chosen), -1)[:, : len(self.rows)]


def descend(
    points: Points, labels: np.ndarray, sums: np.ndarray, counts: np.ndarray, max_sweeps: int
) -> int:
    """Move points until none gains, updating the arguments. Returns the sweeps that moved any.

    ``sums`` and ``counts`` may include members that are not among ``points``; those stay put.
    """
    rows, k = points.rows, len(counts)
    per_call = max(2, int(_WORK_PER_CALL / (rows.size * k)))
    sweeps = 0
    while sweeps < max_sweeps:
        stop_if_abandoned()
        allowed = min(per_call, max_sweeps - sweeps)
        centres = (sums / counts[:, None]).astype(np.float32)
        slack, per_point = np.zeros(len(rows), np.float32), np.empty((3, _BLOCK), np.float32)
        scratch = slack, per_point, np.zeros((3, k)), centres.copy()
        used = _sweep(rows, points.blocks, labels, sums, counts, centres, allowed, *scratch)
        sweeps += used
        if used < allowed:
            break
    return sweeps


@inlined
def _to_four(
    points: np.ndarray, i: int, centres: np.ndarray, first: int
) -> tuple[float, float, float, float]:
    """Squared distances from a point to four centres, which share each load of the point."""
    last = centres.shape[0] - 1
    a, b = np.uint64(first), np.uint64(min(first + 1, last))
    c, d = np.uint64(min(first + 2, last)), np.uint64(min(first + 3, last))
    total_a = total_b = total_c = total_d = 0.0
    start, width = 0, points.shape[1]
    while start < width:  # float32 sums stay short, and so accurate
        sum_a = sum_b = sum_c = sum_d = centres.dtype.type(0)
        for j in range(np.uint64(start), np.uint64(min(start + _PANEL, width))):
            value = points[i, j]
            sum_a += (value - centres[a, j]) * (value - centres[a, j])
            sum_b += (value - centres[b, j]) * (value - centres[b, j])
            sum_c += (value - centres[c, j]) * (value - centres[c, j])
            sum_d += (value - centres[d, j]) * (value - centres[d, j])
        total_a += sum_a
        total_b += sum_b
        total_c += sum_c
        total_d += sum_d
        start += _PANEL
    return total_a, total_b, total_c, total_d


@vector_kernel
def _fill_distances(points: np.ndarray, centres: np.ndarray, out: np.ndarray) -> None:
    k = centres.shape[0]
    for i in range(points.shape[0]):
        for first in range(0, k, 4):
            four = _to_four(points, i, centres, first)
            for offset in range(min(4, k - first)):
                out[first + offset, i] = four[offset]


@inlined
def _to_block(block: np.ndarray, centre: np.ndarray, out: np.ndarray) -> None:
    """Squared distances from a centre to a block's points, four coordinates at a time."""
    zero, width = np.float32(0), len(centre)
    for i in range(_BLOCK):
        out[i] = zero
    for j in range(0, width, 4):
        a, b = centre[j], centre[j + 1] if j + 1 < width else zero
        c, d = centre[j + 2] if j + 2 < width else zero, centre[j + 3] if j + 3 < width else zero
        for i in range(_BLOCK):
            p, q = block[j, i] - a, block[j + 1, i] - b
            r, s = block[j + 2, i] - c, block[j + 3, i] - d
            out[i] += p * p + q * q + r * r + s * s


@vector_kernel
def _fill_blocks(blocks: np.ndarray, centres: np.ndarray, out: np.ndarray) -> None:
    for b in range(len(blocks)):
        for c in range(len(centres)):
            _to_block(blocks[b], centres[c], out[c, b])


@vector_kernel
def _screen(
    block: np.ndarray,
    labels: np.ndarray,
    counts: np.ndarray,
    centres: np.ndarray,
    slack: np.ndarray,
    per_point: np.ndarray,
) -> None:
    """Renew the slack of a block's points. It is negative for those that would move."""
    squared, stay, best = per_point[0], per_point[1], per_point[2]
    for i in range(_BLOCK):
        best[i] = np.inf
    for c in range(len(centres)):
        _to_block(block, centres[c], squared)
        joining = np.float32(counts[c] / (counts[c] + 1))
        leaving = np.float32(counts[c] / max(counts[c] - 1, 1.0))
        for i in range(len(labels)):
            is_own, cost = labels[i] == c, squared[i] * joining
            stay[i] = squared[i] * leaving if is_own else stay[i]
            best[i] = cost if (cost < best[i]) & ~is_own else best[i]
    for i in range(len(labels)):
        slack[i] = np.sqrt(best[i]) - np.sqrt(stay[i])


@vector_kernel
def _sweep(
    points: np.ndarray,
    blocks: np.ndarray,
    labels: np.ndarray,
    sums: np.ndarray,
    counts: np.ndarray,
    centres: np.ndarray,
    max_sweeps: int,
    slack: np.ndarray,
    per_point: np.ndarray,
    per_centre: np.ndarray,
    previous: np.ndarray,
) -> int:
    """Sweep, passing over points whose ``slack`` the centres' shifts have not yet used up."""
    joining, shift, erosion = per_centre[0], per_centre[1], per_centre[2]
    for c in range(len(centres)):
        joining[c] = counts[c] / (counts[c] + 1)
    sweeps, visit_all = 0, True
    while sweeps < max_sweeps:
        moves = 0
        for start in range(0, len(points), _BLOCK):
            stop, due = min(start + _BLOCK, len(points)), 0
            for i in range(np.uint64(start), np.uint64(stop)):
                slack[i] = 0 if visit_all else slack[i] - erosion[np.uint32(labels[i])]
                due += 1 if slack[i] <= 0 else 0
            if due >= _DUE_FOR_SCREEN and len(blocks):
                block = blocks[start // _BLOCK]
                _screen(block, labels[start:stop], counts, centres, slack[start:stop], per_point)
            for i in range(np.uint64(start), np.uint64(stop if due else start)):
                if slack[i] > 0 or counts[labels[i]] < 2:
                    continue
                stay, best, target = _best_move(points, i, labels[i], counts, centres, joining)
                slack[i] = abs(np.sqrt(best) - np.sqrt(stay))
                if best < stay * (1 - LEAST_GAIN):
                    _count_in(points, i, np.uint64(labels[i]), -1.0, sums, counts, centres, joining)
                    _count_in(points, i, np.uint64(target), 1.0, sums, counts, centres, joining)
                    labels[i] = target
                    moves += 1
        if moves == 0 and visit_all:
            break
        sweeps += moves > 0
        visit_all = moves == 0
        _erode(centres, previous, shift, erosion)
    return sweeps


@inlined
def _best_move(
    points: np.ndarray,
    i: int,
    own: int,
    counts: np.ndarray,
    centres: np.ndarray,
    joining: np.ndarray,
) -> tuple[float, float, int]:
    """What a point's leaving saves, what its cheapest move costs, and where that leads."""
    stay, best, target, k = 0.0, 1e300, own, len(centres)
    for first in range(0, k, 4):
        four = _to_four(points, i, centres, first)
        for c in range(first, min(first + 4, k)):
            stay = four[c - first] if c == own else stay
            cost = 1e300 if c == own else four[c - first] * joining[c]
            target = c if cost < best else target
            best = min(cost, best)
    return stay * counts[own] / (counts[own] - 1), best, target


@inlined
def _count_in(
    points: np.ndarray,
    i: int,
    c: np.uint64,
    sign: float,
    sums: np.ndarray,
    counts: np.ndarray,
    centres: np.ndarray,
    joining: np.ndarray,
) -> None:
    """Add a point to a cluster, or with a negative sign take it out."""
    counts[c] += sign
    joining[c], share = counts[c] / (counts[c] + 1), 1 / counts[c]
    for j in range(points.shape[1]):
        sums[c, j] += sign * points[i, j]
        centres[c, j] = sums[c, j] * share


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
    # In many dimensions a shift is nearly perpendicular to most points, so it changes their
    # distances by a fraction of its length. Only speed rests on this: the last sweep checks all.
    effect = min(max(2.8 / np.sqrt(centres.shape[1]), 0.35), 1.0)
    for c in range(centres.shape[0]):
        erosion[c] = effect * (shift[c] + largest)

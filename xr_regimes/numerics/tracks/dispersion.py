"""Single-particle diffusivity: the covariance of residual velocity and residual displacement."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from xr_regimes.numerics.compiled import inlined, vector_kernel
from xr_regimes.numerics.threads import spans, thread_map
from xr_regimes.numerics.tracks.groups import group_sums, ratio
from xr_regimes.numerics.tracks.residuals import Record, Residuals
from xr_regimes.numerics.tracks.sampling import Runs, changes, median_step, sample_rows

_MEMBERS_PER_JOB = 50_000
_CELLS_PER_JOB = 500_000
# Members count as independent, for the error, in blocks of this many times the plateau's end.
_BLOCK_LAGS = 6


class Dispersion(NamedTuple):
    """Diffusivities in m²/s."""

    tensor: np.ndarray  # (xx, xy or yy; group; lag)
    pairs: np.ndarray  # (group, lag)
    error: np.ndarray  # of half the trace, averaged over the plateau


class _Tracks(NamedTuple):
    """Residual displacements, summed from the first row on."""

    clock: np.ndarray
    displacement: np.ndarray
    step: float  # from one lag to the next
    rows_per_lag: int  # where the fixes come evenly
    n_uneven: np.ndarray  # intervals before each row that break that pace


def dispersion(
    record: Record,
    residuals: Residuals,
    runs: Runs,
    counts: np.ndarray,
    step: float,
    plateau: np.ndarray,
) -> Dispersion:
    """The tensor at multiples of ``step``; ``plateau`` says which of these lags are averaged.

    Each step of lag adds the mean, over the members whose tracks reach that far forwards or
    backwards, of the member's residual times the residual displacement in that step.
    """
    k, n_lags = len(counts), len(plateau)
    tracks = _integrated(runs.clock, residuals.lagged, step)
    share = np.cumsum(plateau[::-1])[::-1] / plateau.sum()  # of each step in the plateau's mean
    block = _BLOCK_LAGS * step * np.flatnonzero(plateau)[-1]
    edges = np.append(0, np.cumsum(counts))
    result = Dispersion(np.zeros((3, k, n_lags)), np.empty((k, n_lags), np.int64), np.empty(k))

    def fill(groups: slice) -> None:
        chosen, size = slice(edges[groups.start], edges[groups.stop]), groups.stop - groups.start
        rows, labels = residuals.members[chosen], residuals.labels[chosen] - groups.start
        reach = _reach(runs, rows, step, n_lags)
        pairs = result.pairs[groups] = _count_pairs(labels, reach, size, n_lags)
        sums, parts = np.zeros((size, 3, n_lags)), np.zeros(len(rows))
        own, turns = residuals.own[chosen], residuals.turns[chosen].copy()
        weights, path = share / np.maximum(pairs, 1), np.empty((2, n_lags))
        _add_products(tracks, rows, labels, own, turns, reach, weights, sums, parts, path)
        result.tensor[:, groups] = np.cumsum(ratio(sums.swapaxes(0, 1), pairs), axis=2)
        starts = residuals.starts[chosen] | changes(np.floor(record.seconds[rows] / block))
        result.error[groups] = _block_error(parts, (reach > 0).sum(axis=0), labels, starts, size)

    per_job = min(_MEMBERS_PER_JOB * k // edges[-1], _CELLS_PER_JOB // n_lags)
    thread_map(fill, spans(k, int(per_job)))
    return result


def _integrated(clock: np.ndarray, lagged: np.ndarray, step: float) -> _Tracks:
    intervals = np.diff(clock)
    displacement, n_uneven = np.zeros(len(clock), complex), np.zeros(len(clock), np.int32)
    np.cumsum((lagged[1:] + lagged[:-1]) * (intervals / 2), out=displacement[1:])
    usual = median_step(intervals[sample_rows(len(intervals), 1000)])
    rows_per_lag = max(1, round(step / usual))
    np.cumsum(intervals != step / rows_per_lag, out=n_uneven[1:])
    return _Tracks(clock, displacement, float(step), rows_per_lag, n_uneven)


def _reach(runs: Runs, rows: np.ndarray, step: float, n_lags: int) -> np.ndarray:
    """How many steps each member's run lasts, backwards and forwards."""
    seconds = np.abs(runs.clock[np.stack(runs.bounds(rows))] - runs.clock[rows])
    return np.minimum(seconds / step + 1e-6, n_lags - 1).astype(np.int64)


def _count_pairs(labels: np.ndarray, reach: np.ndarray, k: int, n_lags: int) -> np.ndarray:
    ends = np.bincount((labels * n_lags + reach).ravel(), minlength=k * n_lags).reshape(k, n_lags)
    return np.cumsum(ends[:, ::-1], axis=1)[:, ::-1]


def _block_error(
    parts: np.ndarray, weights: np.ndarray, labels: np.ndarray, starts: np.ndarray, k: int
) -> np.ndarray:
    """The standard error of each group's sum of ``parts``, from their scatter between blocks."""
    first = np.flatnonzero(starts)
    labels = labels[first]
    parts, weights = np.add.reduceat(parts, first), np.add.reduceat(weights, first)
    weights = ratio(weights, group_sums(labels, weights, k)[labels])
    excess = parts - weights * group_sums(labels, parts, k)[labels]
    # A block pulls the estimate towards itself, and so hides part of its own excess.
    return np.sqrt(group_sums(labels, ratio(excess**2, 1 - weights - 1e-12), k))


@vector_kernel
def _add_products(
    tracks: _Tracks,
    rows: np.ndarray,
    labels: np.ndarray,
    own: np.ndarray,
    turns: np.ndarray,
    reach: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
    parts: np.ndarray,
    path: np.ndarray,
) -> None:
    """Sum the products by group and lag, and keep each member's part in the plateau's mean."""
    one = np.uint64(1)
    for member in range(len(rows)):
        group, u, v = np.uint64(labels[member]), own[member].real, own[member].imag
        for side in range(2):
            way, part = 2 * side - 1, 0.0
            _follow(tracks, rows[member], way, reach[side, member], path)
            cos, sin = way * turns[member].real, way * turns[member].imag
            for lag in range(one, np.uint64(reach[side, member] + 1)):
                x, y = path[0, lag] - path[0, lag - one], path[1, lag] - path[1, lag - one]
                dx, dy = x * cos - y * sin, x * sin + y * cos
                sums[group, 0, lag] += u * dx
                sums[group, 1, lag] += (u * dy + v * dx) / 2
                sums[group, 2, lag] += v * dy
                part += weights[group, lag] * (u * dx + v * dy)
            parts[member] += part / 2


@inlined
def _follow(tracks: _Tracks, row: int, way: int, n_lags: int, path: np.ndarray) -> None:
    """The displacement at each lag from ``row``, forwards or backwards."""
    clock, displacement, step, rows_per_lag, n_uneven = tracks
    end = row + way * rows_per_lag * n_lags
    if 0 <= end < len(clock) and n_uneven[end] == n_uneven[row]:  # every lag falls on a fix
        for lag in range(n_lags + 1):
            here = displacement[np.uint64(row + way * rows_per_lag * lag)]
            path[0, lag], path[1, lag] = here.real, here.imag
        return
    near = row
    path[0, 0], path[1, 0] = displacement[row].real, displacement[row].imag
    for lag in range(1, n_lags + 1):
        # Falls just short, so that rounding cannot carry it past the end of the run.
        time = clock[row] + way * step * (lag - 2e-6)
        while way * (time - clock[near + way]) > 0:
            near += way
        fraction = (time - clock[near]) / (clock[near + way] - clock[near])
        here = displacement[near] + (displacement[near + way] - displacement[near]) * fraction
        path[0, lag], path[1, lag] = here.real, here.imag

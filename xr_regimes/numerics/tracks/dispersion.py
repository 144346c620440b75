"""Single-particle diffusivity: the covariance of residual velocity and residual displacement."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from xr_regimes.numerics.compiled import kernel
from xr_regimes.numerics.threads import spans, thread_map
from xr_regimes.numerics.tracks.groups import group_sums, ratio
from xr_regimes.numerics.tracks.residuals import Record, Residuals
from xr_regimes.numerics.tracks.sampling import Runs, changes

_MEMBERS_PER_JOB = 50_000
_CELLS_PER_JOB = 500_000
# Members count as independent, for the error, in blocks of this many times the plateau's end.
_BLOCK_LAGS = 6


class Dispersion(NamedTuple):
    """Diffusivities in m²/s."""

    tensor: np.ndarray  # (xx, xy or yy; group; lag)
    pairs: np.ndarray  # (group, lag)
    error: np.ndarray  # of half the trace, averaged over the plateau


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
    clock, lagged = runs.clock, residuals.lagged
    displacement = np.zeros(len(clock), complex)
    np.cumsum((lagged[1:] + lagged[:-1]) * (np.diff(clock) / 2), out=displacement[1:])
    share = np.cumsum(plateau[::-1])[::-1] / plateau.sum()  # of each step in the plateau's mean
    block = _BLOCK_LAGS * step * np.flatnonzero(plateau)[-1]
    edges = np.append(0, np.cumsum(counts))
    result = Dispersion(np.zeros((3, k, n_lags)), np.empty((k, n_lags), np.int64), np.empty(k))

    def fill(groups: slice) -> None:
        chosen, size = slice(edges[groups.start], edges[groups.stop]), groups.stop - groups.start
        rows, labels = residuals.members[chosen], residuals.labels[chosen] - groups.start
        reach = _reach(runs, rows, step, n_lags)
        pairs = result.pairs[groups] = _count_pairs(labels, reach, size, n_lags)
        sums, parts = np.zeros((size, n_lags, 3)), np.zeros(len(rows))
        own, turns = residuals.own[chosen], residuals.turns[chosen].copy()
        weights = share / np.maximum(pairs, 1)
        _add_products(
            clock, displacement, rows, labels, own, turns, reach, step, weights, sums, parts
        )
        result.tensor[:, groups] = np.cumsum(ratio(np.moveaxis(sums, 2, 0), pairs), axis=2)
        starts = residuals.starts[chosen] | changes(np.floor(record.seconds[rows] / block))
        result.error[groups] = _block_error(parts, (reach > 0).sum(axis=0), labels, starts, size)

    per_job = min(_MEMBERS_PER_JOB * k // edges[-1], _CELLS_PER_JOB // n_lags)
    thread_map(fill, spans(k, int(per_job)))
    return result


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


@kernel
def _add_products(
    clock: np.ndarray,
    displacement: np.ndarray,
    rows: np.ndarray,
    labels: np.ndarray,
    own: np.ndarray,
    turns: np.ndarray,
    reach: np.ndarray,
    step: float,
    weights: np.ndarray,
    sums: np.ndarray,
    parts: np.ndarray,
) -> None:
    """Sum the products by group and lag, and keep each member's part in the plateau's mean."""
    for member in range(len(rows)):
        row, group, u, v = rows[member], labels[member], own[member].real, own[member].imag
        turn, part = turns[member], 0.0
        for side in range(2):
            way = 2 * side - 1
            near, previous = row, displacement[row]
            for lag in range(1, reach[side, member] + 1):
                # Falls just short, so that rounding cannot carry it past the end of the run.
                time = clock[row] + way * step * (lag - 2e-6)
                while way * (time - clock[near + way]) > 0:
                    near += way
                fraction = (time - clock[near]) / (clock[near + way] - clock[near])
                here = displacement[near]
                here += (displacement[near + way] - here) * fraction
                moved, previous = (here - previous) * turn, here
                dx, dy = way * moved.real, way * moved.imag
                sums[group, lag, 0] += u * dx
                sums[group, lag, 1] += (u * dy + v * dx) / 2
                sums[group, lag, 2] += v * dy
                part += weights[group, lag] * (u * dx + v * dy)
        parts[member] = part / 2

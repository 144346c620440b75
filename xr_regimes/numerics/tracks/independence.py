"""How many independent observations a group holds, given the correlation along tracks."""

from __future__ import annotations

import itertools

import numpy as np

from xr_regimes.numerics.compiled import kernel
from xr_regimes.numerics.threads import spans, thread_map
from xr_regimes.numerics.tracks.groups import ratio
from xr_regimes.numerics.tracks.residuals import Record, Residuals, correlation_of
from xr_regimes.numerics.tracks.sampling import DAY, sample_rows

_LONGEST_MEMORY = 20 * DAY
_MOST_MEMBERS = 30_000
_LEAST_PAIRS = 10
_LAGS = 32
_MEMBERS_PER_JOB = 50_000


def pooled_correlation(
    residual: np.ndarray, clock: np.ndarray, run: np.ndarray, step: float
) -> tuple[np.ndarray, np.ndarray]:
    """Lags in seconds, and the record's autocorrelation at them, from 1 down to its first zero.

    The arrays are of the members, in track order, and ``step`` is the usual time between them.
    """
    rows = sample_rows(len(clock), _MOST_MEMBERS)
    now, runs, own = clock[rows], run[rows], residual[rows]
    step = step or DAY
    multiples = np.unique(np.geomspace(1, max(_LONGEST_MEMORY / step, 4), _LAGS).round())
    lags, correlation = [0.0], [1.0]
    for shortest, longest in itertools.pairwise(step * (multiples - 0.5)):
        later = np.minimum(np.searchsorted(clock, now + shortest), len(clock) - 1)
        lag = clock[later] - now
        paired = (run[later] == runs) & (lag >= shortest) & (lag < longest)
        if np.count_nonzero(paired) < _LEAST_PAIRS:  # fixes that come in bursts skip some lags
            continue
        lags.append(lag[paired].mean())
        correlation.append(max(correlation_of(own[paired], residual[later[paired]]), 0.0))
        if not correlation[-1]:
            break
    return np.append(lags, lags[-1] + step), np.append(correlation, 0.0)


def independent_counts(
    record: Record, residuals: Residuals, counts: np.ndarray, lags: np.ndarray, rho: np.ndarray
) -> np.ndarray:
    """m² / Σρ(tᵢ - tⱼ) for each group, over pairs of members from the same drifter."""
    # ρ is piecewise linear, so it is a sum of hinges, each of which needs only running sums.
    hinges = np.diff(np.diff(rho) / np.diff(lags), append=0.0)
    seconds, sums = record.seconds[residuals.members], np.zeros(len(counts))
    edges = np.append(0, np.cumsum(counts))

    def add(groups: slice) -> None:
        rows = slice(edges[groups.start], edges[groups.stop])
        starts, labels = residuals.starts[rows], residuals.labels[rows]
        _add_hinges(seconds[rows], starts, labels, lags[1:], hinges, sums)

    thread_map(add, spans(len(counts), _MEMBERS_PER_JOB * len(counts) // len(seconds)))
    return ratio(counts.astype(float) ** 2, counts + 2 * np.maximum(sums, 0))


@kernel
def _add_hinges(
    seconds: np.ndarray,
    starts: np.ndarray,
    labels: np.ndarray,
    knots: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add weight × max(0, knot - lag), for each knot and each pair that no start separates."""
    for hinge in range(len(knots)):
        knot, oldest, ages = knots[hinge], 0, 0.0
        for i in range(len(seconds)):
            if starts[i]:
                oldest, ages = i, 0.0
                continue
            ages += (i - oldest) * (seconds[i] - seconds[i - 1])
            while seconds[i] - seconds[oldest] > knot:
                ages -= seconds[i] - seconds[oldest]
                oldest += 1
            sums[labels[i]] += weights[hinge] * ((i - oldest) * knot - ages)

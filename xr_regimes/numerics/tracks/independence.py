"""How many independent observations a group holds, given the correlation along tracks."""

from __future__ import annotations

import numpy as np

from xr_regimes.numerics.compiled import kernel
from xr_regimes.numerics.tracks.groups import ratio
from xr_regimes.numerics.tracks.residuals import Record, Residuals
from xr_regimes.numerics.tracks.sampling import DAY, Runs, changes

_LONGEST_MEMORY = 20 * DAY
_MOST_MEMBERS = 100_000
_LAGS = 32


def pooled_correlation(
    residuals: Residuals, runs: Runs, step: float
) -> tuple[np.ndarray, np.ndarray]:
    """Lags in seconds, and the record's autocorrelation at them, from 1 down to its first zero."""
    chosen = np.arange(len(residuals.members))
    if len(chosen) > _MOST_MEMBERS:
        chosen = np.random.default_rng(0).choice(len(chosen), _MOST_MEMBERS, replace=False)
    chosen = chosen[np.argsort(residuals.members[chosen])]
    rows = residuals.members[chosen]
    own = residuals.own[chosen] / residuals.turns[chosen]
    now, end = runs.clock[rows], runs.clock[runs.bounds(rows)[1]]
    variance = np.vdot(own, residuals.lagged[rows]).real / len(rows)
    step = step or DAY
    lags = step * np.unique(np.geomspace(1, max(_LONGEST_MEMORY / step, 4), _LAGS).round())
    correlation = [1.0]
    for lag in lags[:-1]:
        reached = now + lag <= end
        later = np.interp(now[reached] + lag, runs.clock, residuals.lagged)
        covariance = np.vdot(own[reached], later).real / max(len(later), 1)
        if covariance <= 0 or variance <= 0:
            break
        correlation.append(min(covariance / variance, 1.0))
    return np.append(0.0, lags[: len(correlation)]), np.append(correlation, 0.0)


def independent_counts(
    record: Record, residuals: Residuals, counts: np.ndarray, lags: np.ndarray, rho: np.ndarray
) -> np.ndarray:
    """m² / Σρ(tᵢ - tⱼ) for each group, over pairs of members from the same drifter."""
    # ρ is piecewise linear, so it is a sum of hinges, each of which needs only running sums.
    hinges = np.diff(np.diff(rho) / np.diff(lags), append=0.0)
    starts = changes(residuals.labels) | changes(record.drifter[residuals.members])
    sums = np.zeros(len(counts))
    _add_hinges(record.seconds[residuals.members], starts, residuals.labels, lags[1:], hinges, sums)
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

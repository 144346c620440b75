"""When tracks were sampled: steps, gaps and thinning. Rows are ordered by drifter and time."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

HOUR = 3600.0
DAY = 24 * HOUR
_IRREGULAR_WINDOW = 6 * HOUR
_MOST_STEPS = 50_000


class Runs(NamedTuple):
    """Stretches of one drifter's track that hold no gap."""

    clock: np.ndarray  # seconds that increase through all rows, and keep true pace within a run
    run: np.ndarray  # of each row
    edges: np.ndarray  # the first row of each run, and then the number of rows

    def bounds(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first and last row of the run that holds each of ``rows``."""
        run = self.run[rows]
        return self.edges[run], self.edges[run + 1] - 1


def changes(values: np.ndarray) -> np.ndarray:
    """Where a value differs from the one before it; true at the first."""
    changed = np.ones(len(values), bool)
    changed[1:] = values[1:] != values[:-1]
    return changed


def track_order(drifter: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """The order that sorts rows by drifter and then by time; ties come in any order."""
    milliseconds = np.rint(1000 * (seconds - seconds.min())).astype(np.int64)
    span = int(milliseconds.max()) + 1
    if span * (int(drifter.max()) + 1) >= 2**63:
        return np.lexsort((seconds, drifter))
    return np.argsort(drifter.astype(np.int64) * span + milliseconds)  # ten times as fast


def find_runs(drifter: np.ndarray, seconds: np.ndarray, max_gap: float) -> Runs:
    """Split the tracks wherever successive rows are more than ``max_gap`` apart."""
    steps = np.diff(seconds, prepend=seconds[:1])
    starts = changes(drifter) | (steps > max_gap)
    steps[starts] = 1.0
    edges = np.append(np.flatnonzero(starts), len(starts))
    return Runs(np.cumsum(steps, out=steps), np.cumsum(starts, dtype=np.int32) - 1, edges)


def sample_rows(n: int, most: int) -> np.ndarray:
    """Up to ``most`` of ``n`` rows, in order: spread evenly, but in step with no period."""
    if n <= most:
        return np.arange(n)
    return ((np.arange(most) + np.random.default_rng(0).random(most)) * (n / most)).astype(int)


def sample_steps(drifter: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """Times between one drifter's successive rows: all of them, or a sample of many."""
    rows = sample_rows(len(seconds) - 1, _MOST_STEPS)
    rows = rows[drifter[rows + 1] == drifter[rows]]
    return seconds[rows + 1] - seconds[rows]


def median_step(steps: np.ndarray) -> float:
    """The middle one of the steps; 0 if there are none."""
    return float(np.quantile(steps, 0.5, method="lower")) if len(steps) else 0.0


def default_window(steps: np.ndarray) -> float:
    """Half a step for a regular record, which differences neighbouring fixes; otherwise 6 h.

    A regular record may lack some fixes. Bursts of fixes with long pauses between are irregular.
    """
    step = median_step(steps)
    regular = (
        np.count_nonzero(np.abs(steps - step) <= 0.1 * step) >= 0.5 * len(steps)
        and np.count_nonzero(steps < 0.5 * step) <= 0.05 * len(steps)
        and steps[steps > 10 * step].sum() <= 0.5 * steps.sum()
    )
    return step / 2 if regular else _IRREGULAR_WINDOW


def thinned(drifter: np.ndarray, seconds: np.ndarray, every: float) -> np.ndarray:
    """Whether each row is its drifter's first in an interval, counted from the drifter's start."""
    starts = changes(drifter)
    elapsed = seconds - seconds[starts][np.cumsum(starts) - 1]
    # The allowance keeps times that were stored a little early in their own interval.
    return starts | changes(np.floor(elapsed / every + 1e-4))

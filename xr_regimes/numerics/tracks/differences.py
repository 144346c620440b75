"""Velocities from positions."""

from __future__ import annotations

import numpy as np

from xr_regimes.numerics.sphere import arc_km, unit_vectors
from xr_regimes.numerics.threads import spans, thread_map
from xr_regimes.numerics.tracks.sampling import Runs

_BLOCK = 32_768
_POLE = 90 - 1e-7  # on the pole itself, only the longitude says which way is east


def differenced_velocity(lon: np.ndarray, lat: np.ndarray, runs: Runs, window: float) -> np.ndarray:
    """Centred differences on the sphere that span at least ``window`` seconds.

    They are one-sided at the ends of a run, and NaN in a run shorter than the window.
    """
    velocity = np.empty(len(lon), complex)

    def fill(block: slice) -> None:
        rows = np.arange(block.start, block.stop)
        before, after = _ends(runs, rows, window)
        near = slice(before.min(), after.max() + 1)
        points = unit_vectors(lon[near], lat[near].clip(-_POLE, _POLE))
        here = points[block.start - near.start : block.stop - near.start]
        start, end = (points.take(at - near.start, axis=0) for at in (before, after))
        (x, y, z), (dx, dy, dz) = here.T, (end - start).T
        # East and north components of the chord, both times the cosine of latitude.
        heading = (x * dy - y * dx) + 1j * ((x * x + y * y) * dz - z * (x * dx + y * dy))
        metres = 1000 * arc_km(np.sqrt(dx * dx + dy * dy + dz * dz))
        span = runs.clock[after] - runs.clock[before]
        span[(span < window) | (span == 0)] = np.nan
        velocity[block] = heading * (metres / span / np.maximum(np.abs(heading), 1e-200))

    thread_map(fill, spans(len(lon), _BLOCK))
    return velocity


def _ends(runs: Runs, rows: np.ndarray, window: float) -> tuple[np.ndarray, np.ndarray]:
    """The rows to difference: half a window away on each side, or more where a run ends."""
    clock, (first, last) = runs.clock, runs.bounds(rows)
    before, after = np.maximum(rows - 1, first), np.minimum(rows + 1, last)
    now, half = clock[rows], window / 2
    short = np.flatnonzero((now - clock[before] < half) | (clock[after] - now < half))
    now, first, last, half = now[short], first[short], last[short], max(half, 1e-3)
    earliest = np.minimum(now - half, clock[last] - window)
    latest = np.maximum(now + half, clock[first] + window)
    before[short] = np.maximum(np.searchsorted(clock, earliest, "right") - 1, first)
    after[short] = np.minimum(np.searchsorted(clock, latest, "left"), last)
    return before, after

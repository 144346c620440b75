"""Velocities from positions."""

from __future__ import annotations

import numpy as np

from xr_regimes.numerics.sphere import arc_km, unit_vectors
from xr_regimes.numerics.threads import spans, thread_map
from xr_regimes.numerics.tracks.sampling import Runs

_BLOCK = 32_768


def differenced_velocity(lon: np.ndarray, lat: np.ndarray, runs: Runs, window: float) -> np.ndarray:
    """Centred differences on the sphere that span at least ``window`` seconds.

    They are one-sided at the ends of a run, and NaN in a run shorter than the window.
    """
    velocity = np.empty(len(lon), complex)

    def fill(block: slice) -> None:
        rows = np.arange(block.start, block.stop)
        before, after = _ends(runs, rows, window)
        near = slice(before.min(), after.max() + 1)
        points = unit_vectors(lon[near], lat[near])
        here, start, end = (points.take(at - near.start, axis=0) for at in (rows, before, after))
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
    offset = first[0]
    searched = clock[offset : last[-1] + 1]
    half = max(window / 2, 1e-3)
    earliest = np.minimum(clock[rows] - half, clock[last] - window)
    latest = np.maximum(clock[rows] + half, clock[first] + window)
    before = offset + np.searchsorted(searched, earliest, "right") - 1
    after = offset + np.searchsorted(searched, latest, "left")
    return np.maximum(before, first), np.minimum(after, last)

"""Relative cell areas from coordinates alone."""

from __future__ import annotations

import numpy as np

from xr_regimes.numerics.sphere import unit_vectors

# A step this many times its neighbour is a hole in the grid, and not a wide cell.
_HOLE = 1.9


def latitude_areas(lat: np.ndarray) -> np.ndarray:
    """Relative area of each band of latitude. One centred on a pole is a small cap."""
    widths = _widths(lat)
    north, south = np.minimum(lat + widths / 2, 90), np.maximum(lat - widths / 2, -90)
    return np.sin(np.radians(north)) - np.sin(np.radians(south))


def longitude_widths(lon: np.ndarray) -> np.ndarray:
    """Relative width of each band of longitude, in any convention and order."""
    east = np.sort(lon % 360)
    after_widest_gap = east[(np.argmax(np.diff(east, append=east[0] + 360)) + 1) % east.size]
    widths = _widths((lon % 360 - after_widest_gap) % 360)
    return widths / widths.max()


def _widths(positions: np.ndarray) -> np.ndarray:
    distinct, place = np.unique(positions, return_inverse=True)
    if distinct.size == 1:
        return np.ones(positions.size)
    steps = np.diff(distinct)
    # Coordinates stored as float32 make an even grid look slightly uneven.
    if np.ptp(steps) < 0.02 * steps.mean():
        return np.full(positions.size, steps.mean())
    return _central_steps(distinct[:, None], axis=0)[place, 0]


def curvilinear_areas(lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    """Area of the parallelogram that the steps along both axes of a 2-D grid span."""
    points = unit_vectors(lon, lat)
    areas = np.linalg.norm(np.cross(_central_steps(points, 0), _central_steps(points, 1)), axis=-1)
    is_known = areas > 0
    return np.where(is_known, areas, np.median(areas[is_known]) if is_known.any() else 1.0)


def _central_steps(points: np.ndarray, axis: int) -> np.ndarray:
    """The mean of the steps to either side; the shorter one beside a hole or an edge."""
    steps = np.diff(np.moveaxis(points, axis, 0), axis=0)
    before, after = np.concatenate([steps[:1], steps]), np.concatenate([steps, steps[-1:]])
    back, ahead = (
        np.nan_to_num(np.linalg.norm(step, axis=-1, keepdims=True), nan=np.inf)
        for step in (before, after)
    )
    central = np.where(back > _HOLE * ahead, after, (before + after) / 2)
    return np.moveaxis(np.where(ahead > _HOLE * back, before, central), 0, axis)

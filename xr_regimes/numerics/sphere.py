"""Geometry on the sphere. Angles are in degrees, and longitude comes before latitude."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

EARTH_RADIUS_KM = 6371.0088


def unit_vectors(lon: ArrayLike, lat: ArrayLike) -> np.ndarray:
    """Positions as float64 points on the unit sphere, along a new last axis."""
    (cos_lon, sin_lon), (cos_lat, sin_lat) = _cos_sin(lon), _cos_sin(lat)
    return np.stack(np.broadcast_arrays(cos_lat * cos_lon, cos_lat * sin_lon, sin_lat), axis=-1)


def _cos_sin(degrees: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    # One tangent of the half angle gives both, in a fraction of the time.
    tangent = np.tan(np.multiply(degrees, np.pi / 360, dtype=float))
    scale = 2 / (1 + tangent * tangent)
    return scale - 1, scale * tangent


def wrap_longitude(lon: np.ndarray) -> np.ndarray:
    """Longitudes in [-180, 180); those already there keep every digit."""
    return np.where((lon >= -180) & (lon < 180), lon, (lon + 180) % 360 - 180)


def lon_lat(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places that vectors of any length point to; the inverse of `unit_vectors`."""
    x, y, z = np.moveaxis(vectors, -1, 0)
    lon = wrap_longitude(np.degrees(np.arctan2(y, x)))
    return lon, np.degrees(np.arctan2(z, np.hypot(x, y)))


def arc_km(chord: np.ndarray) -> np.ndarray:
    """The great-circle distance between unit vectors that lie ``chord`` apart."""
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(chord / 2, 1))


def chord_of(km: np.ndarray) -> np.ndarray:
    """The inverse of `arc_km`."""
    return 2 * np.sin(np.minimum(km / (2 * EARTH_RADIUS_KM), np.pi / 2))

"""Sums over groups of observations, and the groups' places on the sphere."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from xr_regimes.numerics.sphere import EARTH_RADIUS_KM, arc_km, lon_lat, unit_vectors
from xr_regimes.numerics.threads import spans, thread_count, thread_map

# Poleward of this latitude, east turns too quickly from place to place to serve as a direction.
POLAR_LATITUDE = 80.0
_POLAR_RADII = 4
_BLOCK = 32_768


class Places(NamedTuple):
    """Where each group lies. Empty groups have NaN."""

    lon: np.ndarray
    lat: np.ndarray
    counts: np.ndarray
    radius: np.ndarray  # rms distance of the members from the centre, km


def group_sums(labels: np.ndarray, values: np.ndarray, k: int) -> np.ndarray:
    """The sum of real or complex ``values`` in each of ``k`` groups."""
    sums = np.zeros(k, np.result_type(values, float))
    np.add.at(sums, labels, values.astype(sums.dtype, copy=False))
    return sums


def group_means(labels: np.ndarray, columns: np.ndarray, k: int) -> np.ndarray:
    """The mean of each column in each of ``k`` groups; NaN in empty ones."""
    sums = np.stack([group_sums(labels, column, k) for column in columns.T], axis=1)
    return ratio(sums, np.bincount(labels, minlength=k)[:, None])


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """The quotient, NaN where the denominator is not positive."""
    return numerator * (1 / np.where(denominator > 0, denominator, np.nan))


def group_order(labels: np.ndarray, k: int) -> np.ndarray:
    """The rows sorted by group, keeping their order within each."""
    return np.argsort(labels.astype(np.min_scalar_type(k)), kind="stable")  # a radix sort if small


def sphere_points(lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    """`unit_vectors` of a long record, on all cores and with no large temporaries."""
    points = np.empty((len(lon), 3))

    def fill(block: slice) -> None:
        points[block] = unit_vectors(lon[block], lat[block])

    thread_map(fill, spans(len(lon), _BLOCK))
    return points


def bin_labels(lon: np.ndarray, lat: np.ndarray, dlon: float, dlat: float) -> np.ndarray:
    """The bin of each place. Occupied bins are numbered by rows, from the south-west."""
    keys, width = np.empty(len(lon), np.int64), 2 * int(180 / dlon) + 4

    def fill(block: slice) -> None:
        # The allowance puts 0.3 in the bin that starts there, though 0.3 / 0.1 is just under 3.
        column = np.floor(lon[block] / dlon + 1e-9).astype(np.int64)
        row = np.floor(np.minimum(lat[block] / dlat + 1e-9, 90 / dlat - 1e-7)).astype(np.int64)
        keys[block] = row * width + column

    thread_map(fill, spans(len(lon), _BLOCK))
    keys -= keys.min()
    if keys.max() > 4 * len(keys):
        return np.unique(keys, return_inverse=True)[1]
    return (np.cumsum(np.bincount(keys) > 0) - 1)[keys]


def group_places(lon: np.ndarray, lat: np.ndarray, labels: np.ndarray, k: int) -> Places:
    """Centres, counts and radii."""
    points, counts = sphere_points(lon, lat), np.bincount(labels, minlength=k)
    center_lon, center_lat = lon_lat(group_means(labels, points, k))
    centers, squares = unit_vectors(center_lon, center_lat), np.empty(len(labels))

    def fill(block: slice) -> None:
        offsets = points[block] - centers.take(labels[block], axis=0)
        squares[block] = arc_km(np.sqrt(np.einsum("ij,ij->i", offsets, offsets))) ** 2

    thread_map(fill, spans(len(labels), _BLOCK))
    radius = np.sqrt(ratio(group_sums(labels, squares, k), counts))
    return Places(center_lon, center_lat, counts, radius)


def nearest(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each of ``others``, the index of the nearest of ``points``."""
    from scipy.spatial import KDTree

    # A k-d tree cannot split equal points, and would scan them all for each query.
    mixed = points @ np.sqrt(np.arange(2.0, 2 + points.shape[1]))
    distinct = np.sort(np.unique(mixed, return_index=True)[1])
    tree = KDTree(points[distinct], balanced_tree=False, compact_nodes=False)
    return distinct[tree.query(others, workers=thread_count())[1]]


def turn_between(lon: np.ndarray, new_lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    """The factor that carries u + iv from one meridian to another, close to a pole."""
    return np.exp(1j * np.sign(lat) * np.radians(lon - new_lon))


def polar_turns(
    lon: np.ndarray, labels: np.ndarray, places: Places
) -> tuple[np.ndarray, np.ndarray]:
    """The rows of groups that lie around a pole, and their turns to the centre's east and north."""
    from_pole = np.radians(90 - np.abs(places.lat)) * EARTH_RADIUS_KM
    polar = (np.abs(places.lat) > POLAR_LATITUDE) & (from_pole < _POLAR_RADII * places.radius)
    rows = np.flatnonzero(polar[labels])
    return rows, turn_between(lon[rows], places.lon[labels[rows]], places.lat[labels[rows]])

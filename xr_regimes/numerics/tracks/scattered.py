"""Interpolation between the centres of groups, on the sphere."""

from __future__ import annotations

import numpy as np
from scipy.spatial import KDTree

from xr_regimes.numerics.sphere import chord_of, unit_vectors
from xr_regimes.numerics.threads import spans, thread_count, thread_map

_NEIGHBORS = 6
_BLOCK = 32_768


def nearest(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each of ``others``, the index of the nearest of ``points``."""
    # A k-d tree cannot split equal points, and would scan them all for each query.
    mixed = points @ np.sqrt(np.arange(2.0, 2 + points.shape[1]))
    distinct = np.sort(np.unique(mixed, return_index=True)[1])
    tree = KDTree(points[distinct], balanced_tree=False, compact_nodes=False)
    return distinct[tree.query(others, workers=thread_count())[1]]


def interpolate(
    centers: np.ndarray, reach: np.ndarray, values: np.ndarray, lon: np.ndarray, lat: np.ndarray
) -> np.ndarray:
    """``values`` (variable, centre) at the places, NaN beyond ``reach`` km of every centre.

    Weights are ``(1 / d - 1 / D)²`` over the nearest centres, where ``D`` is the distance to the
    next one. The surface is continuous, passes through the values and stays within their range.
    A place whose nearest centre has NaN gets NaN.
    """
    chords = chord_of(reach) + 1e-12
    # With this fourth coordinate, one fixed distance stands for each centre's own reach.
    covering = KDTree(np.column_stack([centers, np.sqrt(chords.max() ** 2 - chords**2)]))
    tree = KDTree(centers)
    known, filled = np.isfinite(values), np.where(np.isfinite(values), values, 0.0)
    result = np.full((len(values), lon.size), np.nan)

    def fill(block: slice) -> None:
        points = unit_vectors(lon.flat[block], lat.flat[block])
        cells = np.flatnonzero(np.isfinite(points).all(axis=1))
        lifted = np.column_stack([points[cells], np.zeros(len(cells))])
        cells = cells[np.isfinite(covering.query(lifted, distance_upper_bound=chords.max())[0])]
        distances, nearest = tree.query(points[cells], _NEIGHBORS + 1)
        closeness = 1 / np.maximum(distances, 1e-15)
        weights = (closeness[:, :-1] - closeness[:, -1:]) ** 2
        weights[:, 0] += 1e-30  # all may be equally far
        nearest = np.minimum(nearest[:, :-1], len(centers) - 1)  # absent ones have no weight
        for field, has, value in zip(result, known, filled, strict=True):
            total = np.where(
                has[nearest[:, 0]], np.einsum("ij,ij->i", weights, has[nearest]), np.nan
            )
            field[block.start + cells] = np.einsum("ij,ij->i", weights, value[nearest]) / total

    thread_map(fill, spans(lon.size, _BLOCK))
    return result.reshape(len(values), *lon.shape)

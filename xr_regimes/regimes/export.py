"""A SOM result as a MiniSom."""

from __future__ import annotations

import functools

import numpy as np
from minisom import MiniSom

from xr_regimes.numerics.fields.som import empty_minisom
from xr_regimes.regimes.axes import Labelled
from xr_regimes.regimes.methods import SomMethod
from xr_regimes.regimes.stored import Stored


def to_minisom(result: Labelled) -> MiniSom:
    """A MiniSom with the result's settings and codebook."""
    stored = Stored(result, "to_minisom")
    method = stored.method
    if not isinstance(method, SomMethod):
        raise TypeError(f"to_minisom needs the result of som, not of {stored.method_name}.")
    weights = np.concatenate(
        [stored.cells("weights", n) / stored.scale(n) ** 2 for n in stored.names]
    )
    codebook = np.hstack([stored.cells("codebook", name) for name in stored.names])[:, weights > 0]
    distance = functools.partial(_weighted_distance, weights=weights[weights > 0])
    som = empty_minisom(method.settings, codebook.shape[1], stored.parameters["seed"], distance)
    row, col = stored.result["row"].values, stored.result["col"].values
    if np.count_nonzero(row >= 0) != np.prod(method.shape):
        raise ValueError("to_minisom needs every unit of the map; pass the result unselected.")
    som.get_weights()[row[row >= 0], col[row >= 0]] = codebook[row >= 0]
    return som


def _weighted_distance(
    snapshot: np.ndarray, codebook: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    return np.sqrt((snapshot - codebook) ** 2 @ weights)

"""New snapshots against a fit's regimes: labels and indices, lazy if the data are."""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from xr_regimes.numerics.fields.matrix import Dense
from xr_regimes.numerics.fields.projection import projections
from xr_regimes.provenance import provenance
from xr_regimes.regimes.axes import Labelled
from xr_regimes.regimes.labels import labels_of, n_regimes
from xr_regimes.regimes.stored import Stored
from xr_regimes.regimes.variables import as_dataset, portable_coords, screened


class _Sums(NamedTuple):
    """NumPy or dask arrays on (*samples, regime), in the fit's metric."""

    dots: Any  # of the snapshot's and the regime's departures from the mean
    norms: Any  # squared, of the regime's departure, over the snapshot's cells
    has_data: Any  # whether the snapshot has every variable; without the regime axis
    whole_norms: np.ndarray  # over all cells; NaN for an empty regime
    dims: tuple[Hashable, ...]
    coords: dict


def predict(result: Labelled, data: Labelled) -> xr.DataArray:
    """The nearest regime of each snapshot."""
    stored = Stored(result, "predict")
    sums = _sums(stored, data, "codebook" if stored.has("codebook") else "centroids")
    nearest = (sums.norms - 2 * sums.dots + np.where(np.isnan(sums.whole_norms), np.inf, 0)).argmin(
        -1
    )
    numbers = stored.result["regime"].values.astype(np.int32)
    is_lazy = hasattr(nearest, "map_blocks")
    number = nearest.map_blocks(numbers.take, dtype=np.int32) if is_lazy else numbers[nearest]
    labels = np.where(sums.has_data, number, -1).astype(np.int32)
    attrs = {"long_name": "regime", "n_regimes": n_regimes(labels_of(result))}
    attrs |= provenance("predict", fit=stored.method_name)
    return _in_order_of(xr.DataArray(labels, sums.coords, sums.dims, "labels", attrs), data)


def project(result: Labelled, data: Labelled) -> xr.DataArray:
    """The standardised index of each regime."""
    stored = Stored(result, "project")
    sums = _sums(stored, data, "centroids")
    spread = stored.result["index_std"].values
    # A partly hidden snapshot is scaled up to the whole pattern.
    factor = sums.whole_norms / np.where(spread > 0, spread, np.nan)
    is_seen = (sums.norms > 0) & sums.has_data[..., None]
    index = sums.dots * factor / np.where(is_seen, sums.norms, np.nan)
    attrs = {"long_name": "standardised regime index", "units": "1"}
    attrs |= provenance("project", fit=stored.method_name)
    coords = sums.coords | {"regime": stored.result["regime"].values}
    return _in_order_of(xr.DataArray(index, coords, (*sums.dims, "regime"), "index", attrs), data)


def _in_order_of(array: xr.DataArray, data: Labelled) -> xr.DataArray:
    widest = max(as_dataset(data).data_vars.values(), key=lambda field: field.size)
    return array.transpose(*(dim for dim in widest.dims if dim in array.dims), ...)


def _sums(stored: Stored, data: Labelled, kind: str) -> _Sums:
    fields, dims = stored.conform(data)
    if not math.prod(fields.sizes.values()):
        raise ValueError(f"The data are empty: {dict(fields.sizes)}. Check the selection.")
    weights = [stored.cells("weights", name) / stored.scale(name) ** 2 for name in stored.names]
    means = [stored.cells("mean_field", name) for name in stored.names]
    patterns = _departures(stored, kind, means, weights)
    whole_norms: Any = sum(
        pattern**2 @ weight for pattern, weight in zip(patterns, weights, strict=True)
    )
    k, by_variable = len(patterns[0]), []
    for name, mean, pattern, weight in zip(stored.names, means, patterns, weights, strict=True):
        operation = projections(mean, np.nan_to_num(pattern), weight)
        field = screened(fields[name])
        if field.chunks is None:
            samples = field.shape[: len(dims)]
            matrix = Dense(field.values.reshape(math.prod(samples), -1))
            sums = matrix.run(operation)[0].reshape(*samples, -1)
        else:
            from xr_regimes.numerics.fields.tiled import lazy_row_sums

            sums = lazy_row_sums(field.data, len(dims), operation, 2 * k + 1)
        by_variable.append(sums)
    stacked = np.stack(by_variable)
    total, has_data = stacked.sum(axis=0), (stacked[..., -1] > 0).all(axis=0)
    coords = portable_coords(fields, dims)
    return _Sums(total[..., :k], total[..., k:-1], has_data, whole_norms, dims, coords)


def _departures(
    stored: Stored, kind: str, means: list[np.ndarray], weights: list[np.ndarray]
) -> list[np.ndarray]:
    """Each variable's patterns less the mean, 0 at unused cells, and within the fit's EOFs.

    What lies outside the EOFs is then equally far from every pattern, and decides nothing.
    """
    patterns = [
        np.where(weight > 0, stored.cells(kind, name) - mean, 0)
        for name, mean, weight in zip(stored.names, means, weights, strict=True)
    ]
    if not stored.has("eofs"):
        return patterns
    eofs = np.nan_to_num(np.hstack([stored.cells("eofs", name) for name in stored.names]))
    root = np.sqrt(np.concatenate(weights))
    inside = (np.hstack(patterns) * root) @ eofs.T @ eofs / np.where(root > 0, root, 1)
    return np.split(inside, np.cumsum([weight.size for weight in weights])[:-1], axis=1)

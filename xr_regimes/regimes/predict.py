"""New snapshots against a fit's regimes: labels and indices, lazy if the data are."""

from __future__ import annotations

import functools
import math
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from xr_regimes.checks import warn
from xr_regimes.numerics.fields.matrix import Dense
from xr_regimes.numerics.fields.projection import projections
from xr_regimes.provenance import provenance
from xr_regimes.regimes.axes import Labelled
from xr_regimes.regimes.labels import labels_of, n_regimes
from xr_regimes.regimes.stored import Stored
from xr_regimes.regimes.variables import as_dataset, portable_coords, screened

_FAR = 5  # along one regime, in rms departures of the fitted snapshots in all directions
_MOST_JUDGED = 1000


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
    k = len(patterns[0])
    stacked = np.stack(
        [
            _row_sums(fields[name], len(dims), mean, np.nan_to_num(pattern), weight)
            for name, mean, pattern, weight in zip(
                stored.names, means, patterns, weights, strict=True
            )
        ]
    )
    total, has_data = stacked.sum(axis=0), (stacked[..., 2 * k] > 0).all(axis=0)
    check = functools.partial(_checked, variance=_variance(stored, whole_norms))
    total = total.map_blocks(check, meta=total._meta) if hasattr(total, "dask") else check(total)
    coords = portable_coords(fields, dims)
    return _Sums(total[..., :k], total[..., k : 2 * k], has_data, whole_norms, dims, coords)


def _row_sums(
    field: xr.DataArray, n_dims: int, mean: np.ndarray, patterns: np.ndarray, weights: np.ndarray
) -> Any:
    """One variable's :func:`projections`, shaped (*samples, sum)."""
    operation = projections(mean, patterns, weights, field.dtype)
    if field.chunks is not None:
        from xr_regimes.numerics.fields.tiled import lazy_row_sums

        return lazy_row_sums(screened(field).data, n_dims, operation, 2 * len(patterns) + 2)

    def run(values: np.ndarray) -> np.ndarray:
        samples = values.shape[:n_dims]
        return Dense(values.reshape(math.prod(samples), -1)).run(operation)[0].reshape(*samples, -1)

    # Screening for fills is a pass of its own, which most data can be spared.
    field = field.copy(deep=False, data=(values := field.values))
    sums = run(values)
    if sums[..., -1].any() and (clean := screened(field).values) is not values:
        return run(clean)
    return sums


def _variance(stored: Stored, whole_norms: np.ndarray) -> float:
    """The mean squared departure of the fitted snapshots from their mean."""
    if not (stored.has("inertia") and stored.has("counts")):
        return np.inf
    counts = stored.result["counts"].values
    between = np.nansum(counts * whole_norms)
    return float((stored.result["inertia"].values + between) / max(counts.sum(), 1))


def _checked(sums: np.ndarray, variance: float) -> np.ndarray:
    if not np.isfinite(sums).all():
        raise ValueError("The data hold infinite values. Mask them: data.where(np.isfinite(data)).")
    k, rows = sums.shape[-1] // 2 - 1, sums.reshape(-1, sums.shape[-1])
    rows = rows[:: 1 + len(rows) // _MOST_JUDGED]
    along = np.abs(rows[:, :k]) / np.sqrt(rows[:, k : 2 * k] + 1e-300)
    n_far = np.count_nonzero(along.max(axis=1) > _FAR * np.sqrt(variance))
    if 2 * n_far > np.count_nonzero(rows[:, 2 * k]):
        warn(
            "These snapshots lie far outside the range of those that were fitted, so their regimes "
            "mean little. If the fit was on anomalies, pass data.regimes.anomalies(reference=...) "
            "with the fit's raw data as the reference; otherwise check the units."
        )
    return sums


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

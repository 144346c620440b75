"""New snapshots against a fit's regimes: labels and indices, lazy if the data are."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import DTypeLike

from xr_regimes.checks import warn
from xr_regimes.numerics.fields.matrix import Dense, Operation
from xr_regimes.numerics.fields.projection import projections
from xr_regimes.provenance import provenance
from xr_regimes.regimes.axes import Labelled
from xr_regimes.regimes.labels import labels_of, n_regimes, regime_numbers
from xr_regimes.regimes.stored import Stored
from xr_regimes.regimes.variables import (
    as_dataset,
    portable_coords,
    screened_chunks,
    screened_values,
)

_FAR = 5  # along one regime, in rms departures of the fitted snapshots in all directions
_MOST_JUDGED = 1000
_NEAR_TIE = 1e-4  # hundreds of times the rounding of float32 products

_AtPrecision = Callable[[DTypeLike], Operation]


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
    sums = _sums(
        stored, data, "codebook" if stored.has("codebook") else "centroids", settle_ties=True
    )
    nearest = _excess(sums.dots, sums.norms, sums.whole_norms).argmin(-1)
    numbers = regime_numbers(stored.result).astype(np.int32)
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
    coords = sums.coords | portable_coords(stored.result["index_std"], ["regime"])
    return _in_order_of(xr.DataArray(index, coords, (*sums.dims, "regime"), "index", attrs), data)


def _in_order_of(array: xr.DataArray, data: Labelled) -> xr.DataArray:
    widest = max(as_dataset(data).data_vars.values(), key=lambda field: field.size)
    return array.transpose(*(dim for dim in widest.dims if dim in array.dims), ...)


def _sums(stored: Stored, data: Labelled, kind: str, *, settle_ties: bool = False) -> _Sums:
    fields, dims = stored.conform(data)
    if not math.prod(fields.sizes.values()):
        raise ValueError(f"The data are empty: {dict(fields.sizes)}. Check the selection.")
    weights = [stored.cells("weights", name) / stored.scale(name) ** 2 for name in stored.names]
    means = [stored.cells("mean_field", name) for name in stored.names]
    patterns = _departures(stored, kind, means, weights)
    whole_norms: Any = sum(
        pattern**2 @ weight for pattern, weight in zip(patterns, weights, strict=True)
    )
    k, finite = len(patterns[0]), map(np.nan_to_num, patterns)
    operations = [
        functools.partial(projections, *m) for m in zip(means, finite, weights, strict=True)
    ]
    arrays = [fields[name] for name in stored.names]
    check = functools.partial(_checked, variance=_variance(stored, whole_norms))
    if any(array.chunks is not None for array in arrays):
        stacked = _lazy_sums(arrays, len(dims), operations, 2 * k + 2)
        total = stacked.sum(axis=0).map_blocks(check, meta=stacked._meta.sum(axis=0))
    else:
        stacked = _sums_in_memory(
            arrays, len(dims), operations, whole_norms if settle_ties else None
        )
        total = check(stacked.sum(axis=0))
    has_data, coords = (stacked[..., 2 * k] > 0).all(axis=0), portable_coords(fields, dims)
    return _Sums(total[..., :k], total[..., k : 2 * k], has_data, whole_norms, dims, coords)


def _lazy_sums(
    arrays: list[xr.DataArray], n_dims: int, operations: Sequence[_AtPrecision], width: int
) -> Any:
    """Each variable's :func:`projections`, shaped (variable, *samples, sum)."""
    from xr_regimes.numerics.fields.tiled import lazy_row_sums

    clean = [screened_chunks(array.chunk().data, array.name) for array in arrays]
    return np.stack(
        [
            lazy_row_sums(array, n_dims, operation(np.float64), width)
            for array, operation in zip(clean, operations, strict=True)
        ]
    )


def _sums_in_memory(
    arrays: list[xr.DataArray],
    n_dims: int,
    operations: Sequence[_AtPrecision],
    whole_norms: np.ndarray | None,
) -> np.ndarray:
    """The same at the data's precision; given ``whole_norms``, in float64 for near ties."""
    samples, matrices, sums = arrays[0].shape[:n_dims], [], []
    for array, operation in zip(arrays, operations, strict=True):
        values = array.values.reshape(math.prod(samples), -1)
        found = Dense(values).run(operation(values.dtype))[0]
        # Screening for fills is a pass of its own, which most data can be spared.
        if found[:, -1].any():
            raw, values = values, screened_values(values, array.name)
            found = found if values is raw else Dense(values).run(operation(values.dtype))[0]
        matrices.append(values)
        sums.append(found)
    if whole_norms is not None and (tied := _near_ties(sum(sums), whole_norms)).size:
        for found, values, operation in zip(sums, matrices, operations, strict=True):
            found[tied] = Dense(values[tied]).run(operation(np.float64))[0]
    return np.stack(sums).reshape(len(sums), *samples, -1)


def _near_ties(sums: Any, whole_norms: np.ndarray) -> np.ndarray:
    k = len(whole_norms)
    with np.errstate(invalid="ignore"):  # infinite data are refused later
        excess = _excess(sums[:, :k], sums[:, k : 2 * k], whole_norms)
        least = excess.min(axis=1, keepdims=True)
        is_close = excess < least + _NEAR_TIE * (np.abs(least) + np.nanmax(whole_norms))
    return np.flatnonzero((is_close.sum(axis=1) > 1) & (sums[:, 2 * k] > 0))


def _excess(dots: Any, norms: Any, whole_norms: np.ndarray) -> Any:
    """The squared distance to each regime, less that to the mean. Infinite for an empty one."""
    return norms - 2 * dots + np.where(np.isnan(whole_norms), np.inf, 0)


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

"""Reading the labels of a result, and lining them up with another record."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import xarray as xr

from xr_regimes.regimes.axes import Labelled, is_ensemble, sample_dims, time_coordinate, time_dim

Record = TypeVar("Record", xr.Dataset, xr.DataArray)

MOST_REGIMES = 10_000


def labels_of(obj: Any) -> xr.DataArray:
    """The labels of a result or a labels DataArray: loaded, int32, with ``n_regimes`` in attrs.

    NaN, as ``where`` leaves behind, becomes -1.
    """
    if isinstance(obj, xr.Dataset) and "labels" in obj.variables:
        obj = obj["labels"]
    if not isinstance(obj, xr.DataArray):
        raise TypeError(
            "Expected the result of kmeans, som or infomap, or a DataArray of labels; got a "
            f"{type(obj).__name__} without labels. Fit first, as in ds.regimes.kmeans(k=4)."
        )
    values = obj.values
    if values.dtype.kind == "f":
        values = np.where(np.isnan(values), -1, values)
    if values.dtype.kind not in "iufb" or not ((values >= -1) & (np.floor(values) == values)).all():
        raise ValueError(
            f"Labels are whole numbers from -1 up, and {obj.name or 'this array'!r} holds other "
            "values. Pass the result of a fit, or its .labels."
        )
    if values.ndim == 0 or values.size == 0:
        raise ValueError(f"There is no series of labels: sizes are {dict(obj.sizes)}. Select more.")
    count = max(int(obj.attrs.get("n_regimes", 0)), int(values.max()) + 1)
    if count > MOST_REGIMES:
        raise ValueError(
            f"Labels run up to {count - 1}, past the limit of {MOST_REGIMES} regimes. "
            "Number them from 0, without holes."
        )
    return obj.compute().copy(data=values.astype(np.int32)).assign_attrs(n_regimes=count)


def n_regimes(labels: xr.DataArray) -> int:
    """The number of regimes, empty ones included, of labels from :func:`labels_of`."""
    return labels.attrs["n_regimes"]


def regime_coords(**counts: int) -> dict[str, np.ndarray]:
    """The coordinate 0, 1, ... of each named dimension of regimes."""
    return {dim: np.arange(count) for dim, count in counts.items()}


def label_dims(labels: xr.DataArray) -> tuple[Hashable, ...]:
    """The sample dimensions of labels, with time last."""
    return sample_dims(labels, labels.dims)


def with_sample_names(other: Record, dims: tuple[Hashable, ...]) -> Record:
    """``other`` with its time and ensemble dimensions named as in ``dims`` (time last)."""
    renames: dict[Hashable, Hashable] = {}
    for dim in dims:
        if dim not in other.dims:
            spare = [name for name in other.dims if name not in dims]
            found = time_dim(other) if dim == dims[-1] else next(filter(is_ensemble, spare), None)
            if found not in spare or (dim != dims[-1] and not is_ensemble(dim)):
                raise ValueError(
                    f"The labels run over {dims}, and the other record over {tuple(other.dims)}, "
                    f"with nothing like {dim!r}. Rename or select so that they match."
                )
            renames[found] = dim
    return other.drop_vars(renames.values(), errors="ignore").rename(renames)


def align_samples(labels: xr.DataArray, other: Record) -> tuple[xr.DataArray, Record]:
    """Both records on the snapshots that they share, in the labels' order and names."""
    dims = label_dims(labels)
    other = with_sample_names(other, dims)
    for dim in dims:
        ours, theirs = _stamps(labels, other, dim)
        if ours.equals(theirs):
            continue
        if not (ours.is_unique and theirs.is_unique):
            raise ValueError(
                f"{dim!r} has repeated values, so the records cannot be lined up. "
                f"Remove them with drop_duplicates({dim!r})."
            )
        positions = _positions(ours, theirs)
        shared = np.flatnonzero(positions >= 0)
        if not shared.size:
            raise ValueError(
                f"The records have no {dim!r} in common: one runs from {ours.min()} to "
                f"{ours.max()}, the other from {theirs.min()} to {theirs.max()}. Give them the "
                "same stamps and calendar, for example with time.dt.floor('D')."
            )
        labels, other = labels.isel({dim: shared}), other.isel({dim: as_slice(positions[shared])})
    return labels, other


def paired_labels(ours: xr.DataArray, theirs: xr.DataArray) -> tuple[xr.DataArray, xr.DataArray]:
    """Two labellings of the snapshots that they share, laid out alike with time last."""
    if ours.ndim != theirs.ndim:
        raise ValueError(
            f"One set of labels runs over {ours.dims} and the other over {theirs.dims}. "
            "Select one member, or broadcast, so that they match."
        )
    ours, theirs = align_samples(ours, theirs)
    dims = label_dims(ours)
    return ours.transpose(*dims), theirs.transpose(*dims)


def _stamps(labels: xr.DataArray, other: Labelled, dim: Hashable) -> tuple[pd.Index, pd.Index]:
    if dim not in labels.coords or dim not in other.coords:
        has_dates = all(time_coordinate(obj, dim).name != dim for obj in (labels, other))
        if labels.sizes[dim] == other.sizes[dim] and not has_dates:
            return (pd.RangeIndex(labels.sizes[dim]),) * 2
        if not has_dates:
            raise ValueError(
                f"{dim!r} has lengths {labels.sizes[dim]} and {other.sizes[dim]}, and no "
                "coordinate in both records to line them up by. Assign one."
            )
    ours, theirs = (time_coordinate(obj, dim).to_index() for obj in (labels, other))
    return ours, theirs


def _positions(ours: pd.Index, theirs: pd.Index) -> np.ndarray:
    if getattr(ours, "calendar", None) != getattr(theirs, "calendar", None):
        return np.full(len(ours), -1)
    return theirs.get_indexer(ours)


def as_slice(positions: np.ndarray) -> np.ndarray | slice:
    """A slice where one will do, since slices neither copy arrays nor reshuffle chunks."""
    steps = np.diff(positions)
    if (steps == 1).all():
        return slice(positions[0], positions[-1] + 1)
    if (steps == -1).all():
        return slice(positions[0], positions[-1] - 1 if positions[-1] else None, -1)
    return positions

"""Reading the labels of a result, and lining them up with another record."""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import xarray as xr

from xr_regimes.regimes.axes import (
    Labelled,
    chronological,
    is_ensemble,
    sample_dims,
    time_coordinate,
    time_dim,
)

Record = TypeVar("Record", xr.Dataset, xr.DataArray)

MOST_REGIMES = 10_000
MOST_PAIRS = 1_000_000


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
    if not _are_labels(values):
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


def _are_labels(values: np.ndarray) -> bool:
    if values.dtype.kind == "f" and not (np.isfinite(values) & (values.round() == values)).all():
        return False
    return values.dtype.kind in "iufb" and not (values < -1).any()


def n_regimes(labels: xr.DataArray) -> int:
    """The number of regimes, empty ones included, of labels from :func:`labels_of`."""
    return labels.attrs["n_regimes"]


def regime_numbers(result: Labelled) -> np.ndarray:
    """The result's ``regime`` coordinate, if it still holds the numbers that labels use."""
    numbers = np.atleast_1d(result["regime"].values)
    has_labels = isinstance(result, xr.Dataset) and "labels" in result
    count = n_regimes(labels_of(result)) if has_labels else np.inf
    if numbers.dtype.kind not in "iu" or ((numbers < 0) | (numbers >= count)).any():
        raise ValueError(
            f"The coordinate 'regime' holds {numbers[:5].tolist()}, which are not the numbers that "
            "the labels use. Keep those, and name the regimes beside them: "
            "result.assign_coords(regime_name=('regime', names))."
        )
    return numbers


def regime_coords(**counts: int) -> dict[str, np.ndarray]:
    """The coordinate 0, 1, ... of each named dimension of regimes."""
    return {dim: np.arange(count) for dim, count in counts.items()}


def pair_coords(**counts: int) -> dict[str, np.ndarray]:
    """The coordinates of a matrix of regimes by regimes, if it is not too large."""
    if math.prod(counts.values()) > MOST_PAIRS:
        raise ValueError(
            f"{' by '.join(map(str, counts.values()))} regimes is past the limit of {MOST_PAIRS:,} "
            "pairs. Fit fewer, for example with a larger min_size in infomap."
        )
    return regime_coords(**counts)


def described_dataset(
    described: dict[str, tuple[Any, str]], coords: dict[str, np.ndarray], attrs: dict
) -> xr.Dataset:
    """Scalars, and arrays on all the coordinates, each given with its long name."""
    variables = {
        name: (tuple(coords)[: np.ndim(values)], values, {"long_name": long_name})
        for name, (values, long_name) in described.items()
    }
    return xr.Dataset(variables, coords, attrs)


def in_time_order(labels: xr.DataArray) -> np.ndarray:
    """The labels from oldest to newest, one member after another."""
    dims = label_dims(labels)
    return labels.transpose(*dims).values.ravel()[chronological(labels, dims)]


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
    if empty := [dim for dim, size in other.sizes.items() if not size]:
        raise ValueError(f"The other record is empty along {empty[0]!r}. Check the selection.")
    in_the_way = [
        new for old, new in renames.items() if new in other.coords and other[new].dims != (old,)
    ]
    other = other.drop_vars(in_the_way)
    # A coordinate that already has the wanted name becomes the dimension's own.
    swaps = {old: new for old, new in renames.items() if new in other.coords}
    other = other.swap_dims(swaps) if swaps else other  # even no swap would undo a MultiIndex
    return other.rename({old: renames[old] for old in renames.keys() - swaps})


def align_samples(labels: xr.DataArray, other: Record) -> tuple[xr.DataArray, Record]:
    """Both records on the snapshots that they share, in the labels' order and names."""
    dims = label_dims(labels)
    other = with_sample_names(other, dims)
    for dim in dims:
        ours, theirs = map(as_slice, _shared(labels, other, dim))
        labels, other = labels.isel({dim: ours}), other.isel({dim: theirs})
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


def labels_on(labels: xr.DataArray, other: Labelled) -> np.ndarray:
    """A label for each snapshot of ``other``, whose dimensions are named alike; else -1."""
    dims = label_dims(labels)
    placed = np.full([other.sizes[dim] for dim in dims], -1, np.int32)
    ours, theirs = zip(*(_shared(labels, other, dim) for dim in dims), strict=True)
    placed[np.ix_(*theirs)] = labels.transpose(*dims).values[np.ix_(*ours)]
    return placed


def _shared(labels: xr.DataArray, other: Labelled, dim: Hashable) -> tuple[np.ndarray, np.ndarray]:
    """Where the stamps that both records have along ``dim`` are in each."""
    ours, theirs = _stamps(labels, other, dim)
    if ours.equals(theirs):
        return np.arange(len(ours)), np.arange(len(ours))
    if not (ours.is_unique and theirs.is_unique):
        raise ValueError(
            f"{dim!r} has repeated values, so the records cannot be lined up. "
            f"Remove them with drop_duplicates({dim!r})."
        )
    is_comparable = _calendar(ours) == _calendar(theirs)
    positions = theirs.get_indexer(ours) if is_comparable else np.full(len(ours), -1)
    shared = np.flatnonzero(positions >= 0)
    if not shared.size:
        raise ValueError(
            f"The records have no {dim!r} in common: one runs {_extent(ours)}, the other "
            f"{_extent(theirs)}. Give them the same stamps, for example with time.dt.floor('D'), "
            "and the same calendar, with convert_calendar."
        )
    return shared, positions[shared]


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
    return _comparable(time_coordinate(labels, dim)), _comparable(time_coordinate(other, dim))


def _comparable(time: xr.DataArray) -> pd.Index:
    """The stamps, with cftime dates of the everyday calendar as NumPy's where they can be."""
    index = time.to_index()
    if _calendar(index) in ("standard", "proleptic_gregorian") and index.min().year > 1582:
        return pd.DatetimeIndex(np.array([date.isoformat() for date in index], "datetime64[us]"))
    return index


def _calendar(index: pd.Index) -> str | None:
    return getattr(index, "calendar", None)


def _extent(index: pd.Index) -> str:
    calendar = f" ({_calendar(index)})" if _calendar(index) else ""
    return f"from {index.min()} to {index.max()}{calendar}"


def as_slice(positions: np.ndarray) -> np.ndarray | slice:
    """A slice where one will do, since slices neither copy arrays nor reshuffle chunks."""
    steps = np.diff(positions)
    if (steps == 1).all():
        return slice(positions[0], positions[-1] + 1)
    if (steps == -1).all():
        return slice(positions[0], positions[-1] - 1 if positions[-1] else None, -1)
    return positions

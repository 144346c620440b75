"""Which dimensions run over snapshots, and which coordinate tells the time."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

import numpy as np
import xarray as xr

from xr_regimes.metadata import attribute, plain_name, units_of, words

Labelled = xr.Dataset | xr.DataArray

_TIME_NAMES = words("time times t time_counter valid_time ocean_time date dates day month year")
_ENSEMBLE_NAMES = words("number member member_id realization realisation ens ensemble")


def holds_dates(variable: xr.DataArray | xr.Variable) -> bool:
    """Whether the values are decoded dates, in any calendar."""
    if variable.dtype.kind == "M":
        return True
    is_objects = variable.dtype == object and variable.size > 0
    return is_objects and hasattr(variable[(0,) * variable.ndim].values.item(), "calendar")


def _marked_as_time(variable: xr.DataArray) -> bool:
    return (
        attribute(variable, "axis").upper() == "T"
        or attribute(variable, "standard_name").lower() == "time"
        or " since " in units_of(variable).lower()
    )


def _along(obj: Labelled, dim: Hashable) -> list[xr.DataArray]:
    """Coordinates on this dimension alone, its own first."""
    coords = [coord for coord in obj.coords.values() if coord.dims == (dim,)]
    return sorted(coords, key=lambda coord: coord.name != dim)


def time_dim(obj: Labelled, among: Iterable[Hashable] | None = None) -> Hashable | None:
    """The time dimension, if there is one: by its dates, else its attrs, else its name."""
    dims = list(obj.dims if among is None else among)
    clues = (
        lambda dim: dim in obj.coords and holds_dates(obj[dim]),
        lambda dim: dim in obj.coords and _marked_as_time(obj[dim]),
        lambda dim: plain_name(dim) in _TIME_NAMES,
        lambda dim: any(holds_dates(c) or _marked_as_time(c) for c in _along(obj, dim)),
    )
    for is_time in clues:
        found = [dim for dim in dims if is_time(dim)]
        found = [dim for dim in found if obj.sizes[dim] > 1] or found
        if len(found) == 1 or (found and among is not None):
            return found[-1]
        if found:
            raise ValueError(
                f"Several dimensions look like time: {found}. Name the sample dimensions with "
                "dim=, or select along the others."
            )
    return None


def is_ensemble(dim: Hashable) -> bool:
    """Whether a dimension runs over the members of an ensemble."""
    return plain_name(dim) in _ENSEMBLE_NAMES


def sample_dims(
    obj: Labelled, dim: Hashable | Iterable[Hashable] | None = None
) -> tuple[Hashable, ...]:
    """The dimensions that run over snapshots, with time last."""
    if dim is None:
        time = time_dim(obj)
        if time is None:
            raise ValueError(
                f"Found no time dimension among {list(obj.dims)}. Name the dimension or "
                "dimensions that run over snapshots with dim=."
            )
        return (*filter(is_ensemble, obj.dims), time)
    dims = [dim] if isinstance(dim, str) or not isinstance(dim, Iterable) else list(dim)
    if not dims or len(set(dims)) < len(dims) or not set(dims) <= set(obj.dims):
        raise ValueError(f"dim must name distinct dimensions among {list(obj.dims)}, not {dim!r}.")
    time = time_dim(obj, dims)
    return tuple(sorted(dims, key=lambda name: name == time))


def time_coordinate(obj: Labelled, dim: Hashable) -> xr.DataArray:
    """What tells the time along ``dim``: dates if there are any, else its coordinate or 0, 1, ..."""
    return next((coord for coord in _along(obj, dim) if holds_dates(coord)), obj[dim])


def dates(obj: Labelled, dim: Hashable, needed_by: str) -> xr.DataArray:
    """The dates along ``dim``; an error that shows how to decode them if there are none."""
    time = time_coordinate(obj, dim)
    if holds_dates(time):
        return time
    units = units_of(time) if " since " in units_of(time) else "days since 1900-01-01"
    hint = "" if units == units_of(time) else " (with the file's true units)"
    raise ValueError(
        f"{needed_by} needs dates, but {dim!r} holds {time.dtype} values. Decode it first{hint}: "
        f"ds[{dim!r}].attrs['units'] = {units!r}; ds = xr.decode_cf(ds)"
    )


def elapsed_days(time: xr.DataArray) -> np.ndarray:
    """Days from the first of these dates to each."""
    steps = (time.values - time.values[0]).astype("timedelta64[us]")
    return steps / np.timedelta64(1, "D")


def chronological(obj: Labelled, dims: tuple[Hashable, ...]) -> np.ndarray:
    """Flat sample positions from oldest to newest, one member after another."""
    positions = np.arange(np.prod([obj.sizes[dim] for dim in dims], dtype=int))
    time = time_coordinate(obj, dims[-1])
    if not (holds_dates(time) or time.dtype.kind in "iufm"):
        return positions
    return positions.reshape(-1, time.size)[:, np.argsort(time.values, kind="stable")].ravel()

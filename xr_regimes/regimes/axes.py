"""Which dimensions run over snapshots, and which coordinate tells the time."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from typing import Any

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
    if variable.dtype != object or not variable.size:
        return False
    first = getattr(variable, "variable", variable)[(0,) * variable.ndim]
    return hasattr(first.values.item(), "calendar")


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


def _time_dims(obj: Labelled, dims: list[Hashable]) -> list[Hashable]:
    """The dimensions that look most like time: by their dates, else attrs, else name."""
    clues = (
        lambda dim: dim in obj.coords and holds_dates(obj[dim]),
        lambda dim: dim in obj.coords and _marked_as_time(obj[dim]),
        lambda dim: plain_name(dim) in _TIME_NAMES,
        lambda dim: any(holds_dates(c) or _marked_as_time(c) for c in _along(obj, dim)),
    )
    for is_time in clues:
        if found := [dim for dim in dims if is_time(dim)]:
            return [dim for dim in found if obj.sizes[dim] > 1] or found
    return []


def time_dim(obj: Labelled, among: Iterable[Hashable] | None = None) -> Hashable | None:
    """The time dimension, if there is one. Of several ``among`` those given, the last."""
    found = _time_dims(obj, list(obj.dims if among is None else among))
    if len(found) > 1 and among is None:
        raise ValueError(
            f"Several dimensions look like time: {found}. Name the sample dimensions with "
            "dim=, or select along the others."
        )
    return found[-1] if found else None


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
    return tuple(sorted(dims, key=lambda name: (name == time, not is_ensemble(name))))


def time_coordinate(obj: Labelled, dim: Hashable) -> xr.DataArray:
    """What tells the time along ``dim``: any dates, else its coordinate or 0, 1, ..."""
    return next((coord for coord in _along(obj, dim) if holds_dates(coord)), obj[dim])


def time_axis(obj: Labelled, needed_by: str) -> Hashable:
    """The time dimension, for calls that have no ``dim=`` to fall back on."""
    if not isinstance(obj, Labelled):
        raise TypeError(f"{needed_by} needs an xarray object, not a {type(obj).__name__}.")
    found = _time_dims(obj, list(obj.dims))
    if len(found) != 1:
        remedy = "Select along all but one" if found else "Give one dimension a coordinate of dates"
        raise ValueError(
            f"{needed_by} needs one time dimension, and found {len(found)} among "
            f"{list(obj.dims)}. {remedy}."
        )
    if not obj.sizes[found[0]]:
        raise ValueError(f"{needed_by} found {found[0]!r} empty. Check the selection.")
    return found[0]


def dates(obj: Labelled, dim: Hashable, needed_by: str) -> xr.DataArray:
    """The dates along ``dim``, loaded; an error that shows how to decode them if there are none."""
    time = time_coordinate(obj, dim).reset_coords(drop=True).compute()
    if getattr(time.dtype, "tz", None):  # seasons and months follow the local clock
        time = xr.DataArray(
            time.to_index().tz_localize(None).values, dims=time.dims, name=time.name
        )
    if holds_dates(time):
        return without_missing(time)
    if time.dtype.kind not in "iuf":
        raise ValueError(f"{needed_by} needs dates, but {_not_dates(time)}.")
    units = units_of(time) if " since " in units_of(time) else "days since 1900-01-01"
    hint = "" if units == units_of(time) else " (with the file's true units)"
    raise ValueError(
        f"{needed_by} needs dates, but {dim!r} holds {time.dtype} values. Decode it first{hint}: "
        f"ds[{dim!r}].attrs['units'] = {units!r}; ds = xr.decode_cf(ds)"
    )


def _not_dates(time: xr.DataArray) -> str:
    name = repr(time.name)
    remedy = (
        "start + ds[{}]" if time.dtype.kind == "m" else "pd.to_datetime(ds[{}].astype(str).values)"
    )
    return f"{name} holds {time.dtype} values. Convert them with ds[{name}] = {remedy.format(name)}"


def without_missing(time: xr.DataArray) -> xr.DataArray:
    """``time``, if every snapshot has one."""
    if n_missing := np.count_nonzero(time.variable.isnull()):
        raise ValueError(
            f"{time.name!r} is missing for {n_missing} snapshot(s). Drop them with "
            f"ds.isel({time.dims[0]}=ds[{time.name!r}].notnull())."
        )
    return time


def elapsed_days(time: xr.DataArray) -> np.ndarray:
    """Days from the first of these dates to each."""
    return _days(time.values, time.values[0])


def days_since_2000(time: xr.DataArray) -> np.ndarray:
    """Days from the start of 2000, in the dates' own calendar, to each."""
    first = time.values[0]
    if time.dtype.kind == "M":
        return _days(time.values, np.datetime64("2000-01-01"))
    midnight = first.replace(hour=0, minute=0, second=0, microsecond=0)
    return _days(time.values, midnight.replace(year=2000, month=1, day=1))


def _days(values: np.ndarray, origin: Any) -> np.ndarray:
    if values.dtype.kind == "M":  # a difference in nanoseconds overflows after 292 years
        values, origin = values.astype("datetime64[us]"), origin.astype("datetime64[us]")
    return (values - origin).astype("timedelta64[us]") / np.timedelta64(1, "D")


def steps_in_days(time: xr.DataArray) -> np.ndarray:
    """Days between successive distinct dates."""
    return np.diff(np.unique(elapsed_days(time)))


def is_monthly(time: xr.DataArray) -> bool:
    """Whether the dates lie whole months apart, all stamped at a month's start, middle or end."""
    steps = steps_in_days(time)
    return bool(steps.size and steps.min() > 27 and np.ptp(time.dt.day.values) <= 3)


def as_numbers(time: xr.DataArray) -> np.ndarray:
    """Numbers that order and space the snapshots; 0, 1, ... if the coordinate cannot."""
    if holds_dates(time):
        return elapsed_days(time)
    if time.dtype.kind == "m":
        return time.values / np.timedelta64(1, "D")
    return time.values.astype(np.float64) if time.dtype.kind in "iuf" else np.arange(time.size)


def chronological(obj: Labelled, dims: tuple[Hashable, ...]) -> np.ndarray:
    """Flat sample positions from oldest to newest, one member after another."""
    positions = np.arange(np.prod([obj.sizes[dim] for dim in dims], dtype=int))
    order = np.argsort(as_numbers(time_coordinate(obj, dims[-1])), kind="stable")
    return positions.reshape(-1, order.size)[:, order].ravel()


def stretches(obj: Labelled, dims: tuple[Hashable, ...]) -> np.ndarray:
    """For the snapshots in :func:`chronological` order, the number of their unbroken stretch.

    A stretch ends with its member, and wherever a step is over 1.5 times the usual one.
    """
    time = without_missing(time_coordinate(obj, dims[-1]))
    if not (holds_dates(time) or time.dtype.kind in "iufm"):
        raise ValueError(
            f"Gaps in time cannot be found, since {_not_dates(time)}; or drop the coordinate, to "
            "take the snapshots as consecutive."
        )
    steps = np.diff(np.sort(as_numbers(time)))
    if (steps == 0).any():
        raise ValueError(
            f"{time.name!r} has repeated values, so the order of the snapshots is unknown. Remove "
            f"them with drop_duplicates({dims[-1]!r}), or put members on a dimension of their own."
        )
    # The lower quartile ignores a few odd stamps, and also a record that is half gaps.
    usual = np.quantile(steps, 0.25, method="lower") if steps.size else 0
    begins = np.concatenate([[True], steps > 1.5 * usual])
    return np.cumsum(np.tile(begins, math.prod(obj.sizes[dim] for dim in dims[:-1]))) - 1

"""Times and durations, as seconds."""

from __future__ import annotations

import datetime
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xr_regimes.metadata import units_of

Duration = str | datetime.timedelta | np.timedelta64


def duration(name: str, value: Any, *, zero: bool = False) -> float:
    """An option such as ``"2D"`` or ``"6h"``, in seconds. A bare number has no unit: refused."""
    has_unit = isinstance(value, Duration) and not str(value).strip().replace(".", "").isdigit()
    try:
        seconds = pd.Timedelta(value) / pd.Timedelta(1, "s") if has_unit else np.nan
    except (ValueError, OverflowError):
        seconds = np.nan
    if not (seconds > 0 or (zero and seconds == 0)):
        raise ValueError(f'{name} must be a positive duration such as "2D" or "6h", not {value!r}.')
    return seconds


def read_times(name: Hashable, variable: xr.Variable) -> np.ndarray:
    """Dates (datetime64, in UTC, or cftime's), or times since a start (timedelta64)."""
    if variable.dtype.kind in "iuf":
        variable = _decoded(name, variable)
    values = np.asarray(variable.values)
    if values.dtype.kind in "Mm" or _calendar(values):
        return values
    text = pd.Series(values.reshape(-1))
    if values.dtype.kind == "S":
        text = text.str.decode("utf-8")
    # Drifters share their times, so each is parsed once.
    codes, distinct = pd.factorize(text, use_na_sentinel=False)
    distinct = pd.Series(distinct).astype("string").str.strip().replace("", None)
    dates = pd.to_datetime(distinct, format="ISO8601", utc=True, errors="coerce")
    unread = distinct[dates.isna() & distinct.notna()]
    if len(unread):
        raise ValueError(
            f"{name!r} holds {unread.iloc[0]!r}, which is not a date with the year first, such as "
            "2024-03-01 12:00. Convert the column with pandas.to_datetime(column, format=...), or "
            "if that is a row of units, as ERDDAP writes, read the table with skiprows=[1]."
        )
    return dates.dt.tz_localize(None).to_numpy()[codes].reshape(values.shape)


def seconds_of(times: np.ndarray) -> np.ndarray:
    """Seconds since 1970 (for durations, since the start), to the millisecond; NaN if missing."""
    if calendar := _calendar(times):
        import cftime

        seconds, known = np.full(times.shape, np.nan), pd.notna(times)
        seconds[known] = cftime.date2num(times[known], "seconds since 1970-01-01", calendar)
    else:
        seconds = (times - np.zeros((), times.dtype)) / np.timedelta64(1, "s")
    return np.round(seconds, 3)


def _calendar(values: np.ndarray) -> str:
    if values.dtype.kind != "O":
        return ""
    first = next((value for value in values.flat if pd.notna(value)), None)
    return getattr(first, "calendar", "")


def _decoded(name: Hashable, variable: xr.Variable) -> xr.Variable:
    attrs = {**variable.attrs, "units": units_of(variable, name)}
    coded = xr.Dataset({"coded": (variable.dims, variable.values, attrs)})
    decoded = xr.decode_cf(coded, decode_timedelta=True).variables["coded"]
    if decoded.dtype.kind in "iuf":
        raise ValueError(
            f"{name!r} holds numbers with no usable units, not times. Convert it with "
            'pandas.to_datetime(column, unit=...), or give it units such as "days since 2000-1-1".'
        )
    return decoded

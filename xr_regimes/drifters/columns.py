"""Reading the values of positions, identifiers, drogues and measurements."""

from __future__ import annotations

import functools
import re
from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd
import xarray as xr

from xr_regimes.drifters.layouts import Layout, snake_name
from xr_regimes.drifters.times import read_times, seconds_of
from xr_regimes.metadata import attribute, units_of, words
from xr_regimes.numerics.fills import TOO_SMALL_FOR_A_FILL, without_fills
from xr_regimes.numerics.sphere import wrap_longitude
from xr_regimes.numerics.tracks.sampling import changes

_HUGE = 1e19
_PACKING = {"_FillValue", "missing_value", "scale_factor", "add_offset"}
_DROGUE_NAMES = words("drogue_status drogue drogued drogue_on has_drogue")
_DROGUE_LOSS_NAMES = words("drogue_lost_date drogue_off_date")
_DROGUE_WORDS = dict.fromkeys(words("1 1.0 true yes on attached drogued"), True) | dict.fromkeys(
    [*words("0 0.0 false no off lost undrogued"), ""], False
)


def unpacked(variable: xr.Variable) -> xr.Variable:
    """The variable with its declared fill and packing applied, if it was opened without them."""
    if not _PACKING & set(variable.attrs):
        return variable
    packed = xr.Dataset({"packed": variable.to_base_variable()})
    return xr.decode_cf(packed, decode_times=False, decode_timedelta=False).variables["packed"]


def _screened(values: np.ndarray) -> np.ndarray:
    """Floats with NaN for infinities and for the fill values that files fail to declare."""
    farthest = _farthest(np.ascontiguousarray(values))  # NumPy reduces strided arrays slowly
    if farthest <= TOO_SMALL_FOR_A_FILL:
        return values
    if farthest > _HUGE:
        values = np.where(np.abs(values) > np.float64(_HUGE), np.nan, values)
    return without_fills(values)[0]


def _farthest(values: np.ndarray) -> float:
    """The greatest distance from zero, ignoring NaN."""
    return float(max(-np.fmin.reduce(values, initial=0), np.fmax.reduce(values, initial=0)))


def read_numbers(name: Hashable, variable: xr.Variable) -> np.ndarray:
    """Flat float64 values, with NaN where missing."""
    return _screened(_floats(name, variable))


def _floats(name: Hashable, variable: xr.Variable) -> np.ndarray:
    values = np.asarray(unpacked(variable).values).reshape(-1)
    if values.dtype.kind in "Mm":
        raise ValueError(f"{name!r} holds times, not numbers.")
    if values.dtype.kind not in "biuf":
        text = _stripped(values)
        numbers = pd.to_numeric(text.replace("", None), errors="coerce")
        unread = text[numbers.isna() & (text != "") & (text.str.lower() != "nan")]
        if len(unread):
            raise ValueError(f"{name!r} holds {unread.iloc[0]!r}, not a number. {_advice(unread)}")
        values = numbers.to_numpy(float, na_value=np.nan)
    return values.astype(float, copy=False)


def _advice(unread: pd.Series) -> str:
    if re.fullmatch(r"[-+]?\d*,\d+", unread.iloc[0]):
        return 'Read the table with decimal=",".'
    advice = "Convert the column, or if that marks a missing value, read it with na_values=..."
    if list(unread.index) == [0]:
        advice += " If that is a row of units, as ERDDAP writes, read the table with skiprows=[1]."
    return advice


def read_degrees(layout: Layout, name: Hashable) -> np.ndarray:
    """Longitude from -180 to 180 east, or latitude north, for each observation."""
    variable, is_lon = layout.variables[name], name == layout.lon
    values = _floats(name, variable.transpose(*layout.sizes))
    if _farthest(values) > (360 if is_lon else 90):
        # -99 is a well-known fill, but also a longitude.
        values = np.where(is_lon & (np.abs(values) <= 360), values, _screened(values))
    units = units_of(variable, name).lower()
    # Models count longitude on through each circuit of the globe.
    farthest = _farthest(values)
    outside = farthest > (1800 if is_lon else 90)
    if outside or units in words("m km meter meters metre metres rad radian radians"):
        value = farthest if outside else units
        raise ValueError(
            f"{name!r} is not {'longitude' if is_lon else 'latitude'} in degrees: found {value}. "
            "Convert positions in metres to degrees, set fill values to NaN, and check that "
            "longitude and latitude are not swapped."
        )
    if re.fullmatch(r"(°|deg|degrees?)?[ _]?" + ("w(est)?" if is_lon else "s(outh)?"), units):
        values = -values
    return wrap_longitude(values) if farthest >= 180 else values


def read_ids(variable: xr.Variable) -> tuple[np.ndarray, np.ndarray]:
    """Each value's place among the sorted identifiers (-1 if missing), and those identifiers."""
    values = np.asarray(unpacked(variable).values)
    flat = values.reshape(-1)
    flat = flat if flat.dtype.isnative else flat.astype(flat.dtype.newbyteorder())
    # One look-up serves a whole run of equal values. Objects may refuse to be compared.
    starts = np.arange(flat.size) if flat.dtype == object else np.flatnonzero(changes(flat))
    codes, ids = pd.factorize(flat[starts])
    if ids.dtype.kind == "f" and (np.abs(ids) < 2**63).all() and (ids == ids.round()).all():
        ids = ids.astype(np.int64)
    elif ids.dtype.kind in "OSUT":
        ids = _stripped(ids).replace("", None).to_numpy(object, na_value=None)
    ranks, ids = pd.factorize(ids, sort=True)
    codes = np.append(ranks, -1).astype(np.int32)[codes]
    return np.repeat(codes, np.diff(starts, append=flat.size)).reshape(values.shape), ids


def drogued_rows(layout: Layout, seconds: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Which usable rows had their drogue, by a flag or by the date of its loss."""
    by_name = {snake_name(name): name for name in layout.variables}
    known = [key for key in _DROGUE_NAMES + _DROGUE_LOSS_NAMES if key in by_name]
    if not known:
        raise ValueError(
            "drogued=True needs a variable that says when the drogue was on, named one of "
            f"{', '.join(_DROGUE_NAMES + _DROGUE_LOSS_NAMES)}. Rename yours, or leave it out."
        )
    name = by_name[known[0]]
    if known[0] in _DROGUE_LOSS_NAMES:
        lost = seconds >= layout.spread(name, seconds_of(read_times(name, layout.variables[name])))
    else:
        lost = layout.spread(name, _drogue_flags(name, layout.variables[name])) == 0
    if (lost | ~usable).all():
        raise ValueError(f"By {name!r}, no observation has its drogue on. Leave out drogued=True.")
    return usable & ~lost


def _drogue_flags(name: Hashable, variable: xr.Variable) -> np.ndarray:
    codes, flags = read_ids(variable)
    states = [_DROGUE_WORDS.get(str(flag).lower()) for flag in flags]
    if None in states:
        raise ValueError(
            f"{name!r} holds {flags[states.index(None)]}, but a drogue flag is 1 (on) or 0 (off). "
            "Replace it with one that is true where the drogue was on."
        )
    return np.array([*states, False])[codes]


def carried_along(
    variables: Mapping[Hashable, xr.Variable], rows: np.ndarray | slice, taken: set[str]
) -> dict[str, xr.Variable]:
    """Further variables at ``rows``, in a form that can be saved. Dask arrays stay unread."""
    result: dict[str, xr.Variable] = {}
    for name, variable in variables.items():
        variable, units = unpacked(variable), units_of(variable, name)
        attrs = {key: value for key, value in variable.attrs.items() if key != "coordinates"}
        # netCDF refuses names such as "speed (m/s)".
        short = re.sub(r"^\W+|\s*[(\[].*[)\]]\s*$", "", str(name)).strip().replace("/", "_")
        short = short or "unnamed"
        while short in taken or short in result:
            short += "_"
        is_text = variable.dtype.kind in "OSUT"
        dtype = object if is_text else variable.dtype
        if variable.chunks is None:
            values = _take(np.asarray(variable.values), rows)
        else:
            import dask.array

            whole = dask.delayed(functools.partial(_take, rows=rows))(variable.data)
            length = variable.size if isinstance(rows, slice) else len(rows)
            values = dask.array.from_delayed(whole, (length,), dtype)
        if units and values.dtype.kind in "iuf":
            attrs["units"] = units
        result[short] = xr.Variable("obs", values, attrs)
    return result


def _take(values: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
    values = values.reshape(-1)[rows]
    if values.dtype.kind in "OSUT":
        codes, distinct = pd.factorize(values)
        return np.append(_stripped(distinct).to_numpy(object), "")[codes]
    return _screened(values) if values.dtype.kind == "f" else values


def _stripped(values: np.ndarray) -> pd.Series:
    """Text without surrounding blanks; "" where missing."""
    return pd.Series(values.astype(object), dtype="string").fillna("").str.strip()


def flagged_bad(variables: Mapping[Hashable, xr.Variable], *names: Hashable) -> np.ndarray:
    """Where any ``<name>_QC`` has a flag whose stated meaning is bad data, as Copernicus writes."""
    wanted, flagged = {f"{name}_qc".lower() for name in names}, np.zeros((), bool)
    for name, variable in variables.items():
        if str(name).lower() in wanted:
            meanings = attribute(variable, "flag_meanings").lower().split()
            flags = np.atleast_1d(variable.attrs.get("flag_values", []))
            bad = [flag for flag, meaning in zip(flags, meanings, strict=False) if "bad" in meaning]
            flagged = flagged | np.isin(variable.values.reshape(-1), bad)
    return flagged

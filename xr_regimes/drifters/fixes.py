"""The fixes of a layout, read and put in order."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np
import xarray as xr

from xr_regimes.checks import warn
from xr_regimes.drifters import columns
from xr_regimes.drifters.layouts import Layout
from xr_regimes.drifters.times import read_times, seconds_of
from xr_regimes.numerics.sphere import arc_km, unit_vectors
from xr_regimes.numerics.tracks.sampling import DAY, changes, track_order

NO_VELOCITY = complex(np.nan, np.nan)
_ELSEWHERE_KM = 0.5
_NEAR_ZERO_DEGREES = 5
# Shares of the rows that may repeat a time at another place, before a warning and an error.
_NOTABLE_CLASHES, _MOST_CLASHES = 0.02, 0.25


class Fixes(NamedTuple):
    """One value for each row."""

    drifter: np.ndarray
    seconds: np.ndarray
    lon: np.ndarray
    lat: np.ndarray
    time: np.ndarray
    given: np.ndarray  # the file's velocity, in its own units


def read_fixes(
    layout: Layout,
    variables: Mapping[Hashable, xr.Variable],
    pair: tuple[Hashable, Hashable] | None,
) -> tuple[Fixes, np.ndarray]:
    """Every row as it comes, and the identifiers that ``drifter`` counts."""
    lon, lat = columns.read_degrees(layout, layout.lon), columns.read_degrees(layout, layout.lat)
    times = read_times(layout.time, layout.variables[layout.time])
    if layout.id is not None:
        codes, ids = columns.read_ids(layout.variables[layout.id])
        drifter = layout.spread(layout.id, codes)
    else:
        drifter = layout.instances[1] if layout.instances else np.zeros(len(lon), np.int32)
        ids = np.arange(drifter.max(initial=0) + 1)
    given = np.broadcast_to(NO_VELOCITY, len(lon))
    if pair is not None:
        given = np.empty(len(lon), complex)
        given.real, given.imag = (columns.read_numbers(name, variables[name]) for name in pair)
        given[np.isnan(given) | columns.flagged_bad(variables, *pair)] = NO_VELOCITY
    seconds = layout.spread(layout.time, seconds_of(times))
    return Fixes(drifter, seconds, lon, lat, layout.spread(layout.time, times), given), ids


def usable_rows(
    fixes: Fixes, layout: Layout, variables: Mapping[Hashable, xr.Variable]
) -> np.ndarray:
    """Whether each row has a time and a position."""
    usable = np.isfinite(fixes.seconds) & np.isfinite(fixes.lon) & np.isfinite(fixes.lat)
    usable &= ~columns.flagged_bad(variables, "position", layout.time)
    usable &= ~_without_a_fix(fixes.lon, fixes.lat)
    if not usable.any():
        raise ValueError(f"None of the {len(usable)} rows has both a time and a position.")
    if unnamed := np.count_nonzero(usable & (fixes.drifter < 0)):
        raise ValueError(
            f"{layout.id or 'The index of the drifter'} is empty in {unnamed} rows that have a "
            "position. Fill it in (with ffill(), if only each drifter's first row has it), or drop "
            "those rows."
        )
    return usable


def _without_a_fix(lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    """Rows at exactly 0 N, 0 E, as receivers write for no fix; unless others lie near there."""
    is_zero = (lon == 0) & (lat == 0)
    if not is_zero.any():
        return is_zero
    others = (np.abs(lon) + np.abs(lat))[~is_zero]
    return is_zero & (np.fmin.reduce(others, initial=np.nan) > _NEAR_ZERO_DEGREES)


def ordered_rows(fixes: Fixes, kept: np.ndarray, id: Hashable | None) -> np.ndarray | slice:
    """The kept rows by drifter and time, without repeats; a slice if that is all as they stand."""
    rows = slice(None) if kept.all() else np.flatnonzero(kept)
    drifter, seconds = fixes.drifter[rows], fixes.seconds[rows]
    is_later = (drifter[1:] == drifter[:-1]) & (seconds[1:] > seconds[:-1])
    if (is_later | (drifter[1:] > drifter[:-1])).all():
        return rows
    order = track_order(drifter, seconds)
    rows = order if isinstance(rows, slice) else rows[order]
    is_new = changes(drifter[order]) | changes(seconds[order])
    if is_new.all():
        return rows
    _check_clashes(_sort_repeats(fixes, rows, is_new), fixes.seconds[rows], id)
    return rows[is_new]


def _sort_repeats(fixes: Fixes, rows: np.ndarray, is_new: np.ndarray) -> int:
    """Sort ``rows`` that share a time by their values, so that their own order does not matter.

    Returns how many of the repeats lie at another place.
    """
    tied = np.flatnonzero(~is_new | ~np.append(is_new[1:], True))
    at = rows[tied]
    given = fixes.given[at]
    keys = (at, given.imag, given.real, fixes.lat[at], fixes.lon[at], np.isnan(given))
    at = rows[tied] = at[np.lexsort((*keys, np.cumsum(is_new[tied])))]
    points = unit_vectors(fixes.lon[at], fixes.lat[at])
    apart = arc_km(np.linalg.norm(np.diff(points, axis=0), axis=1))
    return int(np.count_nonzero((apart > _ELSEWHERE_KM) & ~is_new[tied[1:]]))


def _check_clashes(clashes: int, seconds: np.ndarray, id: Hashable | None) -> None:
    if clashes <= _NOTABLE_CLASHES * len(seconds):
        return
    message = f"{clashes} of {len(seconds)} rows repeat a drifter's time at another place. "
    if not (seconds % DAY).any():
        message += "The times are dates only: add the time of day, if the data have it. "
    message += f"If {id!r} does not" if id else "No variable was found to"
    message += " tell the drifters apart" + (", name" if id else ": name")
    message += " one that does with id=... in .drifters.observations()."
    if clashes > _MOST_CLASHES * len(seconds):
        raise ValueError(f"{message} Otherwise, choose among the repeats first.")
    warn(f"{message} The repeats were dropped.")

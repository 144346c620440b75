"""Any layout of trajectories, as one flat and ordered table."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from xr_regimes.checks import warn
from xr_regimes.drifters import columns, velocities
from xr_regimes.drifters.layouts import Layout, find_id, find_instances, find_layout
from xr_regimes.drifters.times import Duration, duration, read_times, seconds_of
from xr_regimes.drifters.variables import described
from xr_regimes.metadata import units_of
from xr_regimes.numerics.sphere import arc_km, unit_vectors
from xr_regimes.numerics.tracks import sampling
from xr_regimes.numerics.tracks.differences import differenced_velocity
from xr_regimes.provenance import provenance

_CORE = ("id", "time", "lon", "lat", "u", "v")
_CREDITS = ("title", "source", "institution", "license", "citation", "references")
_COUNTS = ("n_missing", "n_repeated", "n_undrogued")
_RECHECKED_ROWS = 20_000
_ELSEWHERE_KM = 0.5


@dataclass(frozen=True)
class Observations:
    """The table, and its columns as the numerics want them."""

    dataset: xr.Dataset
    drifter: np.ndarray
    seconds: np.ndarray
    lon: np.ndarray
    lat: np.ndarray
    velocity: np.ndarray


class _Fixes(NamedTuple):
    """One value for each row."""

    drifter: np.ndarray
    seconds: np.ndarray
    lon: np.ndarray
    lat: np.ndarray
    time: np.ndarray
    given: np.ndarray  # the file's velocity, in its own units


def observe(
    dataset: xr.Dataset,
    *,
    id: Hashable | None = None,
    time: Hashable | None = None,
    lon: Hashable | None = None,
    lat: Hashable | None = None,
    u: Hashable | None = None,
    v: Hashable | None = None,
    max_gap: Duration | None = None,
    window: Duration | None = None,
    drogued: bool = False,
) -> Observations:
    """See ``DriftersAccessor.observations``."""
    is_ours = "max_gap_seconds" in dataset.attrs and set(_CORE) <= set(dataset.variables)
    earlier = dataset.attrs if is_ours else {}
    if is_ours:
        id, time, lon, lat = id or "id", time or "time", lon or "lon", lat or "lat"
    options = _options(earlier, max_gap, window)
    layout = find_layout(dataset, time=time, lon=lon, lat=lat)
    others, id_name = layout.per_observation(), find_id(layout, id)
    pair = (
        ("u", "v") if is_ours and u is v is None else velocities.find_pair(others, u, v, own=True)
    )
    use_pair = u is not None or not _asks_for_differences(earlier, options)
    instances = find_instances(layout)
    fixes, ids = _read_fixes(layout, others, id_name, instances, pair if use_pair else None)

    usable = np.isfinite(fixes.seconds + fixes.lon + fixes.lat)
    usable &= ~(columns.flagged_bad(others, "position"))
    usable &= ~(columns.flagged_bad(others, layout.time))
    _check_ids(fixes.drifter, usable, id_name)
    kept = usable & columns.read_drogued(layout, fixes.seconds, instances) if drogued else usable
    rows = _ordered_rows(fixes, kept, id_name)
    fixes = _Fixes(*(column[rows] for column in fixes))
    dropped = (len(usable) - usable.sum(), kept.sum() - len(fixes.lon), usable.sum() - kept.sum())

    attrs = {key: str(dataset.attrs[key]) for key in _CREDITS if key in dataset.attrs}
    attrs |= _sampling(fixes, options)
    given = (pair, units_of(others[pair[0]], pair[0])) if pair and use_pair else None
    velocity, source = _velocity(fixes, given, attrs, recheck_only=is_ours and u is None)
    attrs["velocity_source"] = source or earlier["velocity_source"]
    attrs |= {key: int(earlier.get(key, 0) + n) for key, n in zip(_COUNTS, dropped, strict=True)}
    attrs |= provenance("observations")

    used = {id_name, layout.time, layout.lon, layout.lat, *(pair or ())}
    further = {name: variable for name, variable in others.items() if name not in used}
    table = xr.Dataset(
        described("obs", u=velocity.real, v=velocity.imag)
        | columns.carried_along(further, rows, {"obs", *_CORE}),
        described("obs", id=ids[fixes.drifter], time=fixes.time, lon=fixes.lon, lat=fixes.lat),
        attrs,
    )
    return Observations(table, fixes.drifter, fixes.seconds, fixes.lon, fixes.lat, velocity)


def _options(
    earlier: Mapping[Hashable, Any], max_gap: Duration | None, window: Duration | None
) -> dict[str, float]:
    """The durations that were given now or on an earlier call, named as in the attrs."""
    options = {key: earlier[key] for key in ("max_gap_seconds", "window_seconds") if key in earlier}
    if max_gap is not None:
        options["max_gap_seconds"] = duration("max_gap", max_gap)
    if window is not None:
        options["window_seconds"] = duration("window", window, zero=True)
    return options


def _asks_for_differences(earlier: Mapping[Hashable, Any], options: dict[str, float]) -> bool:
    changed = {key for key in options if options[key] != earlier.get(key)}
    was_differenced = earlier.get("velocity_source") == "positions"
    return "window_seconds" in changed or (bool(changed) and was_differenced)


def _read_fixes(
    layout: Layout,
    variables: Mapping[Hashable, xr.Variable],
    id_name: Hashable | None,
    instances: tuple[Hashable, np.ndarray] | None,
    pair: tuple[Hashable, Hashable] | None,
) -> tuple[_Fixes, np.ndarray]:
    """Every row as it comes, and the identifiers that ``drifter`` counts."""
    lon, lat = columns.read_degrees(layout, layout.lon), columns.read_degrees(layout, layout.lat)
    dims = layout.variables[layout.time].dims
    times = read_times(layout.time, layout.variables[layout.time])
    if id_name is not None:
        codes, ids = columns.read_ids(layout.variables[id_name])
        drifter = columns.for_each_row(layout, id_name, codes, instances)
    else:
        drifter = np.zeros(len(lon), np.int32) if instances is None else instances[1]
        ids = np.arange(drifter.max(initial=0) + 1)
    given = np.broadcast_to(complex(np.nan, np.nan), len(lon))
    if pair is not None:
        given = np.empty(len(lon), complex)
        given.real, given.imag = (
            columns.read_numbers(name, variables[name], kinematic=True) for name in pair
        )
        bad = columns.flagged_bad(variables, pair[0]) | columns.flagged_bad(variables, pair[1])
        given[np.isnan(given) | bad] = complex(np.nan, np.nan)
    seconds, times = layout.spread(seconds_of(times), dims), layout.spread(times, dims)
    return _Fixes(drifter, seconds, lon, lat, times, given), ids


def _check_ids(drifter: np.ndarray, usable: np.ndarray, id_name: Hashable | None) -> None:
    if not usable.any():
        raise ValueError(f"None of the {len(usable)} rows has both a time and a position.")
    if unnamed := np.count_nonzero(usable & (drifter < 0)):
        raise ValueError(
            f"{id_name!r} is empty in {unnamed} rows that have a position. Fill it in (with "
            "ffill(), if only each drifter's first row has it), or drop those rows."
        )


def _ordered_rows(fixes: _Fixes, kept: np.ndarray, id_name: Hashable | None) -> np.ndarray | slice:
    """The kept rows by drifter and time, without repeats; a slice if that is all as they stand."""
    if not kept.any():
        raise ValueError("No observation has its drogue on. Leave out drogued=True.")
    everything = kept.all()
    drifter, seconds = (column if everything else column[kept] for column in fixes[:2])
    next_drifter, is_later = np.diff(drifter), seconds[1:] > seconds[:-1]
    if ((next_drifter > 0) | ((next_drifter == 0) & is_later)).all():
        return slice(None) if everything else np.flatnonzero(kept)
    order = sampling.track_order(drifter, seconds)
    rows = np.flatnonzero(kept)[order]
    is_new = sampling.changes(drifter[order]) | sampling.changes(seconds[order])
    if not is_new.all():
        _choose_among_repeats(fixes, rows, is_new, id_name)
    return rows[is_new]


def _choose_among_repeats(
    fixes: _Fixes, rows: np.ndarray, is_new: np.ndarray, id_name: Hashable | None
) -> None:
    """Reorder ``rows`` that share a time by their values, so that their order does not matter."""
    tied = np.flatnonzero(~is_new | ~np.append(is_new[1:], True))
    at = rows[tied]
    given = fixes.given[at]
    keys = (given.imag, given.real, fixes.lat[at], fixes.lon[at], np.isnan(given))
    at = rows[tied] = at[np.lexsort((*keys, np.cumsum(is_new[tied])))]
    points = unit_vectors(fixes.lon[at], fixes.lat[at])
    apart = arc_km(np.linalg.norm(np.diff(points, axis=0), axis=1))
    elsewhere = np.count_nonzero((apart > _ELSEWHERE_KM) & ~is_new[tied[1:]])
    message = f"{elsewhere} of {len(rows)} rows repeat a drifter's time at another place."
    seconds = fixes.seconds[rows]
    if elsewhere > 0.2 * len(rows) and id_name is None:
        raise ValueError(
            f"{message} No variable was recognised as naming the drifters: pass id=... to "
            ".drifters.observations(). If there is just one drifter, its times are too coarse."
        )
    if elsewhere > 0.2 * len(rows) and not (seconds % sampling.DAY).any():
        raise ValueError(f"{message} The times are dates only: add the time of day to them.")
    if elsewhere > 0.2 * len(rows):
        warn(f"{message} They were dropped. Check that {id_name!r} tells the drifters apart.")


def _sampling(fixes: _Fixes, options: dict[str, float]) -> dict[str, Any]:
    """``options``, completed with the defaults that suit the record."""
    if len(options) == 2:
        return options
    steps = sampling.sample_steps(fixes.drifter, fixes.seconds)
    max_gap = options.get("max_gap_seconds", max(sampling.DAY, 4 * sampling.median_step(steps)))
    return {
        "max_gap_seconds": max_gap,
        "window_seconds": sampling.default_window(steps, max_gap),
    } | options


def _velocity(
    fixes: _Fixes,
    given: tuple[tuple[Hashable, Hashable], str] | None,
    attrs: Mapping[str, Any],
    *,
    recheck_only: bool,
) -> tuple[np.ndarray, str]:
    """Velocities in m/s, and their source: "" if they are an earlier call's."""

    def differenced(rows: slice) -> np.ndarray:
        runs = sampling.find_runs(
            fixes.drifter[rows], fixes.seconds[rows], attrs["max_gap_seconds"]
        )
        return differenced_velocity(fixes.lon[rows], fixes.lat[rows], runs, attrs["window_seconds"])

    if given and recheck_only and given[1] == "m s-1":
        head = slice(_RECHECKED_ROWS)
        velocities.check_direction(differenced(head), fixes.given[head], "u")
        return fixes.given, ""
    velocity, source = differenced(slice(None)), "positions"
    scale = velocities.scale_of(fixes.given, velocity, *given) if given else None
    wild = velocities.impossible(
        velocity,
        "The positions imply",
        "Check the times, the positions and id; for noisy fixes, pass a longer window.",
    )
    if given and scale is not None:
        velocity, source = fixes.given * scale, ", ".join(map(str, given[0]))
        wild = velocities.impossible(velocity, f"{source} hold", "Check their units and fills.")
    velocity[wild] = complex(np.nan, np.nan)
    return velocity, source

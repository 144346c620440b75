"""Any layout of trajectories, as one flat and ordered table."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from xr_regimes.drifters import columns, velocities
from xr_regimes.drifters.fixes import NO_VELOCITY, Fixes, ordered_rows, read_fixes, usable_rows
from xr_regimes.drifters.layouts import find_layout
from xr_regimes.drifters.times import Duration, duration
from xr_regimes.drifters.variables import described
from xr_regimes.metadata import units_of
from xr_regimes.numerics.tracks import sampling
from xr_regimes.numerics.tracks.differences import differenced_velocity
from xr_regimes.provenance import provenance

CORE = ("id", "time", "lon", "lat", "u", "v")
_CREDITS = ("title", "source", "institution", "license", "citation", "references")
_COUNTS = ("n_missing", "n_repeated", "n_undrogued")
_MAX_GAP, _WINDOW = "max_gap_seconds", "window_seconds"
_RECHECKED_ROWS = 2_000


class Observations(NamedTuple):
    """The table, and its columns as the numerics want them."""

    dataset: xr.Dataset
    drifter: np.ndarray
    seconds: np.ndarray
    lon: np.ndarray
    lat: np.ndarray
    velocity: np.ndarray

    @property
    def max_gap(self) -> float:
        return self.dataset.attrs[_MAX_GAP]


def is_table(dataset: xr.Dataset) -> bool:
    """Whether this came from `observe`. It may since have been subset, joined or reordered."""
    return _MAX_GAP in dataset.attrs and all(name in dataset.variables for name in CORE)


def observe(
    dataset: xr.Dataset,
    names: Mapping[str, Hashable] | None = None,
    *,
    max_gap: Duration | None = None,
    window: Duration | None = None,
    drogued: bool = False,
) -> Observations:
    """See ``DriftersAccessor.observations``. ``names`` holds the variables that were named."""
    names, earlier = dict(names or {}), dataset.attrs if is_table(dataset) else {}
    options = _options(earlier, max_gap, window)
    use_pair = "u" in names or not _asks_for_differences(earlier, options)
    names = {name: name for name in CORE if earlier} | names
    layout = find_layout(dataset, names)
    variables = layout.per_observation()
    pair = velocities.find_pair(variables, names.get("u"), names.get("v"), own=True)
    fixes, ids = read_fixes(layout, variables, pair if use_pair else None)

    kept = usable = usable_rows(fixes, layout, variables)
    if drogued and not earlier.get("drogued_only"):
        kept = columns.drogued_rows(layout, fixes.seconds, usable)
    rows = ordered_rows(fixes, kept, layout.id)
    fixes = Fixes(*(column[rows] for column in fixes))
    n_usable, n_kept = np.count_nonzero(usable), np.count_nonzero(kept)
    dropped = (len(usable) - n_usable, n_kept - len(fixes.lon), n_usable - n_kept)

    options = _with_defaults(options, fixes)
    given = (pair, units_of(variables[pair[0]], pair[0])) if pair and use_pair else None
    if earlier and given == (("u", "v"), "m s-1"):
        velocity, source = _rechecked(fixes, options), earlier["velocity_source"]
    else:
        velocity, source = _velocity(fixes, given, options)

    attrs: dict[str, Any] = {
        key: str(dataset.attrs[key]) for key in _CREDITS if key in dataset.attrs
    }
    attrs |= provenance("observations") | options | {"velocity_source": source}
    attrs |= {key: int(earlier.get(key, 0) + n) for key, n in zip(_COUNTS, dropped, strict=True)}
    attrs["drogued_only"] = int(bool(drogued or earlier.get("drogued_only")))
    used = {layout.id, layout.time, layout.lon, layout.lat, *(pair or ())}
    further = {name: variable for name, variable in variables.items() if name not in used}
    table = xr.Dataset(
        described("obs", u=velocity.real, v=velocity.imag)
        | columns.carried_along(further, rows, {"obs", *CORE}),
        described("obs", id=ids[fixes.drifter], time=fixes.time, lon=fixes.lon, lat=fixes.lat),
        attrs,
    )
    return Observations(table, fixes.drifter, fixes.seconds, fixes.lon, fixes.lat, velocity)


def _options(
    earlier: Mapping[Hashable, Any], max_gap: Duration | None, window: Duration | None
) -> dict[str, float]:
    """The durations that were given now or on an earlier call, named as in the attrs."""
    options = {key: float(earlier[key]) for key in (_MAX_GAP, _WINDOW) if key in earlier}
    if max_gap is not None:
        options[_MAX_GAP] = duration("max_gap", max_gap)
    if window is not None:
        options[_WINDOW] = duration("window", window, zero=True)
    return options


def _asks_for_differences(earlier: Mapping[Hashable, Any], options: dict[str, float]) -> bool:
    changed = {key for key in options if options[key] != earlier.get(key)}
    if earlier.get("velocity_source") == "positions":
        return bool(changed)
    return _WINDOW in changed


def _with_defaults(options: dict[str, float], fixes: Fixes) -> dict[str, float]:
    if _MAX_GAP in options and _WINDOW in options:
        return options
    steps = sampling.sample_steps(fixes.drifter, fixes.seconds)
    max_gap = max(sampling.DAY, 4 * sampling.median_step(steps))
    return {_MAX_GAP: max_gap, _WINDOW: sampling.default_window(steps[steps <= max_gap])} | options


def _differenced(fixes: Fixes, options: dict[str, float], rows: slice) -> np.ndarray:
    runs = sampling.find_runs(fixes.drifter[rows], fixes.seconds[rows], options[_MAX_GAP])
    return differenced_velocity(fixes.lon[rows], fixes.lat[rows], runs, options[_WINDOW])


def _rechecked(fixes: Fixes, options: dict[str, float]) -> np.ndarray:
    """An earlier call's velocities, unless the longitudes have since been negated."""
    head = slice(_RECHECKED_ROWS)
    velocities.check_direction(_differenced(fixes, options, head), fixes.given[head], "u")
    return fixes.given


def _velocity(
    fixes: Fixes, given: tuple[tuple[Hashable, Hashable], str] | None, options: dict[str, float]
) -> tuple[np.ndarray, str]:
    """Velocities in m/s, and where they came from."""
    velocity, source = _differenced(fixes, options, slice(None)), "positions"
    scale = velocities.scale_of(fixes.given, velocity, *given) if given else None
    wild = velocities.impossible(
        velocity,
        "The positions imply",
        "Check the times, the positions and id; for noisy fixes, pass a longer window.",
    )
    # A stray fix spoils the differences on both sides of it, but not its own.
    stray = 1 + np.flatnonzero(wild[:-2] & wild[2:])
    if given and scale is not None:
        velocity, source = fixes.given, ", ".join(map(str, given[0]))
        velocity *= scale
        wild = velocities.impossible(velocity, f"{source} hold", "Check their units and fills.")
    velocity[wild] = velocity[stray] = NO_VELOCITY
    return velocity, source

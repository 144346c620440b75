"""Finding the tracks in a Dataset, however they are laid out."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from xr_regimes.metadata import (
    LATITUDE,
    LONGITUDE,
    Quantity,
    attribute,
    candidates,
    plain_name,
    words,
)

_TIME = Quantity(
    ("time",),
    names=words("time date datetime date_time timestamp time_utc datetime_utc date_utc juld t"),
)
# In order of preference: a WMO number, say, is reused and so is a last resort.
_ID_NAMES = words(
    "id drifter_id drifterid drifter buoy_id buoyid buoy trajectory_id traj_id trajectory traj "
    "track_id track particle_id particle float_id float platform_id platform_code platform_number "
    "platform ptt imei wmo_id wmo"
)
_ROW_SIZE_NAMES = words("rowsize row_size")
_LEVEL_NAMES = words("depth deph z level")


@dataclass(frozen=True)
class Layout:
    """Where the observations are. They are numbered in C order over ``sizes``."""

    variables: Mapping[Hashable, xr.Variable]
    sizes: Mapping[Hashable, int]
    lon: Hashable
    lat: Hashable
    time: Hashable

    def per_observation(self) -> dict[Hashable, xr.Variable]:
        """The variables that have a value for each observation, unread where possible."""
        found = {}
        for name, variable in self.variables.items():
            if set(self.sizes) <= set(variable.dims) and name not in self.sizes:
                single = _single_level(variable, self.sizes)
                if single is not None:
                    found[name] = single.transpose(*self.sizes)
        return found

    def spread(self, values: np.ndarray, dims: tuple[Hashable, ...]) -> np.ndarray:
        """Values on some of the observations' dimensions, as one for each observation."""
        return xr.Variable(dims, values).set_dims(self.sizes).values.reshape(-1)


def find_layout(
    dataset: xr.Dataset, *, time: Hashable | None, lon: Hashable | None, lat: Hashable | None
) -> Layout:
    """Identify time and position, and the dimensions that they run along."""
    variables = dict(dataset.variables)
    lon = _find(variables, "lon", lon, candidates(variables, LONGITUDE))
    lat = _find(variables, "lat", lat, candidates(variables, LATITUDE))
    time = _find(variables, "time", time, _time_candidates(variables, variables[lon].size))
    axes = {dim for name in (time, lat, lon) for dim in variables[name].dims}
    if variables[lon].dims != variables[lat].dims and variables[lon].ndim == 1:
        variables = _on_one_dimension(variables, time, lon, lat, axes)
    dims = list(dict.fromkeys((*variables[lon].dims, *variables[time].dims)))
    if (len(dims) == 2 and variables[time].dims == (dims[0],)) or (len(dims) == 2 and variables[time].ndim == 2 and _is_transposed(variables, time, dims)):
        dims.reverse()
    fits = set(variables[lon].dims) == set(variables[lat].dims) == set(dims)
    if not fits or not 1 <= len(dims) <= 2:
        shapes = ", ".join(f"{name}{variables[name].dims}" for name in (time, lon, lat))
        raise ValueError(
            f"These are not trajectories: {shapes}. Positions need one dimension, or two "
            "(drifter and observation), and time must lie on them. Select or stack any others."
        )
    return Layout(variables, {dim: dataset.sizes[dim] for dim in dims}, lon, lat, time)


def named(variables: Mapping[Hashable, Any], option: str, name: Hashable) -> Hashable:
    """The variable that an option names: exactly, or else ignoring case and bracketed units."""
    if name in variables:
        return name
    matches = [other for other in variables if plain_name(other) == plain_name(name)]
    if len(matches) != 1:
        raise ValueError(f"{option}={name!r} is not one of these variables: {_listed(variables)}.")
    return matches[0]


def find_id(layout: Layout, name: Hashable | None) -> Hashable | None:
    """The variable that names the drifters, if there is one."""
    if name is not None:
        return named(layout.variables, "id", name)
    usable = {
        name: variable
        for name, variable in layout.variables.items()
        if variable.ndim <= 1 or set(variable.dims) == set(layout.sizes)
    }
    by_role = [name for name in usable if attribute(usable[name], "cf_role") == "trajectory_id"]
    by_name = {snake_name(name): name for name in usable}
    return next(iter(by_role + [by_name[name] for name in _ID_NAMES if name in by_name]), None)


def find_instances(layout: Layout) -> tuple[Hashable, np.ndarray] | None:
    """The dimension of the drifters and each observation's place on it; None for a flat table."""
    dim, *others = layout.sizes
    if others:
        return dim, layout.spread(np.arange(layout.sizes[dim]), (dim,))
    n, counters = layout.sizes[dim], []
    for name, variable in layout.variables.items():
        if variable.dims == (dim,) and attribute(variable, "instance_dimension"):
            index = np.nan_to_num(variable.values, nan=-1).astype(np.int64)
            return attribute(variable, "instance_dimension"), index
        counts_rows = attribute(variable, "sample_dimension") or snake_name(name) in _ROW_SIZE_NAMES
        if counts_rows and variable.ndim == 1 and variable.dims != (dim,):
            sizes = np.nan_to_num(variable.values).astype(np.int64).clip(min=0)
            # Judged by the sum, since files do name the wrong sample_dimension.
            if sizes.sum() == n:
                return variable.dims[0], np.repeat(np.arange(len(sizes)), sizes)
            counters.append(f"{name!r} adds up to {sizes.sum()}")
    if counters:
        raise ValueError(
            f"{counters[0]}, but there are {n} observations. If this ragged array was subset along "
            "one dimension only, call .drifters.observations() first and subset its result."
        )
    return None


def snake_name(name: Hashable) -> str:
    """`plain_name`, with the separators that people type made into underscores."""
    return "_".join(plain_name(name).replace("-", " ").replace(".", " ").replace("/", " ").split())


def _listed(names: Any) -> str:
    return ", ".join(map(repr, names)) or "none"


def _find(
    variables: Mapping[Hashable, xr.Variable],
    option: str,
    given: Hashable | None,
    found: list[Hashable],
) -> Hashable:
    if given is not None:
        return named(variables, option, given)
    # Per-drifter summaries, such as the place of deployment, may carry the same attrs.
    largest = max((variables[name].size for name in found), default=0)
    found = [name for name in found if variables[name].size == largest]
    if len(found) == 1:
        return found[0]
    if found:
        raise ValueError(
            f"Any of {_listed(found)} could be {option}. Name one, or join a date and a time of "
            f"day in one column: .drifters.observations({option}=...)."
            if option == "time"
            else f"Any of {_listed(found)} could be {option}. Name one with {option}=... in "
            ".drifters.observations()."
        )
    raise ValueError(
        f"Found no {option} among {_listed(variables)}. Name it with {option}=... in "
        ".drifters.observations(). If these are not the columns of your table, check the sep and "
        "skiprows that it was read with."
    )


def _time_candidates(variables: Mapping[Hashable, xr.Variable], size: int) -> list[Hashable]:
    """By standard name or name; else whatever holds dates. ``time`` beats its synonyms."""
    found = candidates(variables, _TIME)
    found += [name for name in variables if not found and snake_name(name) in _TIME.names]
    dated = [
        name
        for name, variable in variables.items()
        if variable.dtype.kind == "M" or " since " in attribute(variable, "units")
    ]
    found = [name for name in found if name in dated] or found or dated
    return [name for name in found if plain_name(name) == "time" and name in dated] or found


def _is_transposed(variables: Mapping[Hashable, xr.Variable], time: Hashable, dims: list) -> bool:
    """Whether the drifters run along the second of two dimensions."""
    for name, variable in variables.items():
        is_id = attribute(variable, "cf_role") == "trajectory_id" or snake_name(name) in _ID_NAMES
        if is_id and variable.ndim == 1 and variable.dims[0] in dims:
            return variable.dims[0] == dims[1]
    first, second = map(snake_name, dims)
    return second in _ID_NAMES or first in ("obs", "time", "observation")


def _on_one_dimension(
    variables: Mapping[Hashable, xr.Variable],
    time: Hashable,
    lon: Hashable,
    lat: Hashable,
    axes: set[Hashable],
) -> dict[Hashable, xr.Variable]:
    """Copernicus files give time, latitude and longitude a dimension each, of one length."""
    is_grid = any(len(axes & set(variable.dims)) > 1 for variable in variables.values())
    if is_grid or len({variables[name].shape for name in (time, lon, lat)}) > 1:
        raise ValueError(
            f"{lon!r} and {lat!r} are the axes of a grid, not positions along tracks. "
            "Gridded fields are for .regimes."
        )
    axes = axes | {
        dim for v in variables.values() for dim in v.dims if plain_name(dim) == "position"
    }
    return {
        name: xr.Variable(variables[time].dims, variable.data, variable.attrs)
        if variable.ndim == 1 and variable.dims[0] in axes and variable.size == variables[time].size
        else variable
        for name, variable in variables.items()
    }


def _single_level(variable: xr.Variable, sizes: Mapping[Hashable, int]) -> xr.Variable | None:
    """The variable without its further dimensions, if only one level of them holds values."""
    further = {dim: size for dim, size in variable.sizes.items() if dim not in sizes}
    if math.prod(further.values()) == 1:
        return variable.isel(dict.fromkeys(further, 0)) if further else variable
    (dim, *others) = further
    if others or plain_name(dim) not in _LEVEL_NAMES:
        return None
    levels = np.flatnonzero(variable.notnull().any(list(sizes)).values)
    return variable.isel({dim: levels[0]}) if len(levels) == 1 else None

"""Finding the tracks in a Dataset, however they are laid out."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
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
# In order of preference: a plain "id" may number the rows, and a WMO number is reused.
_ID_NAMES = words(
    "drifter_id drifterid buoy_id buoyid trajectory_id traj_id track_id particle_id id drifter "
    "buoy trajectory traj track particle float_id float platform_id platform_code platform_number "
    "platform ptt imei wmo_id wmo"
)
_ID_ATTRS = words("platform_code wmo_platform_code platform_id drifter_id")
_ROW_SIZE_NAMES = words("rowsize row_size")
_LEVEL_NAMES = words("depth deph z level")


@dataclass(frozen=True)
class Layout:
    """Where the observations are. They are numbered in C order over ``sizes``."""

    variables: Mapping[Hashable, xr.Variable]
    sizes: Mapping[Hashable, int]
    id: Hashable | None
    time: Hashable
    lon: Hashable
    lat: Hashable

    def per_observation(self) -> dict[Hashable, xr.Variable]:
        """The variables that have a value for each observation, unread where possible."""
        found = {}
        for name, variable in self.variables.items():
            is_index = name in self.sizes or attribute(variable, "instance_dimension")
            if set(self.sizes) <= set(variable.dims) and not is_index:
                single = _single_level(variable, self.sizes)
                if single is not None:
                    found[name] = single.transpose(*self.sizes)
        return found

    def spread(self, name: Hashable, values: np.ndarray) -> np.ndarray:
        """Values shaped like a variable, which may be per drifter, as one for each observation."""
        dims = self.variables[name].dims
        if dims and set(dims) <= set(self.sizes):
            return self._broadcast(dims, values)
        if self.instances and dims == self.instances[:1]:
            index = self.instances[1]
            return np.where(index >= 0, values[index], -1)
        if values.size == 1:
            return self._broadcast((), values.reshape(()))
        raise ValueError(
            f"{name!r} lies on {dims}, and nothing ties that to the observations on "
            f"{tuple(self.sizes)}. A ragged array needs its rowsize variable."
        )

    @functools.cached_property
    def instances(self) -> tuple[Hashable, np.ndarray] | None:
        """The dimension of the drifters, and each observation's place on it; None if flat."""
        dim, *others = self.sizes
        if others:
            return dim, self._broadcast((dim,), np.arange(self.sizes[dim]))
        return _ragged_instances(self.variables, dim, self.sizes[dim])

    def _broadcast(self, dims: tuple[Hashable, ...], values: np.ndarray) -> np.ndarray:
        order = [dims.index(dim) for dim in self.sizes if dim in dims]
        shape = [size if dim in dims else 1 for dim, size in self.sizes.items()]
        values, full = values.transpose(order).reshape(shape), tuple(self.sizes.values())
        return (values if values.shape == full else np.broadcast_to(values, full)).reshape(-1)


def find_layout(dataset: xr.Dataset, names: Mapping[str, Hashable]) -> Layout:
    """Identify the drifter, time and position, and the dimensions that they run along."""
    variables = dict(dataset.variables)
    lon = _find(variables, "lon", names, lambda: candidates(variables, LONGITUDE))
    lat = _find(variables, "lat", names, lambda: candidates(variables, LATITUDE))
    time = _find(variables, "time", names, lambda: _time_candidates(variables))
    if variables[lon].dims != variables[lat].dims and variables[lon].ndim == 1:
        variables = _on_one_dimension(variables, time, lon, lat)
    dims = list(dict.fromkeys((*variables[lon].dims, *variables[time].dims)))
    fits = set(variables[lon].dims) == set(variables[lat].dims) == set(dims)
    if not fits or not 1 <= len(dims) <= 2 or lon == lat:
        shapes = ", ".join(f"{name}{variables[name].dims}" for name in (time, lon, lat))
        raise ValueError(
            f"These are not trajectories: {shapes}. Positions need one dimension, or two "
            "(drifter and observation), and time must lie on them. Select or stack any others."
        )
    id = named(variables, "id", names["id"]) if "id" in names else _find_id(variables, dims)
    if len(dims) == 2 and _is_transposed(variables, id, time, dims):
        dims.reverse()
    layout = Layout(variables, {dim: dataset.sizes[dim] for dim in dims}, id, time, lon, lat)
    if id is None and (platform := attribute(dataset, *_ID_ATTRS)) and layout.instances is None:
        # A file of one drifter names it in the attrs; the name lets several files be joined.
        return replace(layout, variables=variables | {"id": xr.Variable((), platform)}, id="id")
    return layout


def named(variables: Mapping[Hashable, Any], option: str, name: Hashable) -> Hashable:
    """The variable that an option names: exactly, or else ignoring case and bracketed units."""
    if name in variables:
        return name
    matches = [other for other in variables if plain_name(other) == plain_name(name)]
    if len(matches) != 1:
        raise ValueError(f"{option}={name!r} is not one of these variables: {_listed(variables)}.")
    return matches[0]


def snake_name(name: Hashable) -> str:
    """`plain_name`, with the separators that people type made into underscores."""
    return "_".join(plain_name(name).replace("-", " ").replace(".", " ").replace("/", " ").split())


def _listed(names: Any) -> str:
    return ", ".join(map(repr, names)) or "none"


def _find(
    variables: Mapping[Hashable, xr.Variable],
    option: str,
    names: Mapping[str, Hashable],
    search: Callable[[], list[Hashable]],
) -> Hashable:
    if option in names:
        return named(variables, option, names[option])
    # Per-drifter summaries, such as the place of deployment, may carry the same attrs.
    found = search()
    largest = max((variables[name].size for name in found), default=0)
    found = [name for name in found if variables[name].size == largest]
    if len(found) == 1:
        return found[0]
    remedy = f"Name it with {option}=... in .drifters.observations()."
    if not found:
        raise ValueError(
            f"Found no {option} among {_listed(variables)}. {remedy} If these are not the columns "
            "of your table, check the sep and skiprows that it was read with."
        )
    if option == "time":
        remedy += " If they are a date and a time of day, join them in one column first."
    raise ValueError(f"Any of {_listed(found)} could be {option}. {remedy}")


def _time_candidates(variables: Mapping[Hashable, xr.Variable]) -> list[Hashable]:
    """By standard name or name; else whatever holds dates. Among dates, ``time`` wins."""
    found = candidates(variables, _TIME)
    found = found or [name for name in variables if snake_name(name) in _TIME.names]
    dated = [
        name
        for name, variable in variables.items()
        if variable.dtype.kind == "M" or " since " in attribute(variable, "units")
    ]
    return (
        [name for name in found if plain_name(name) == "time" and name in dated] or found or dated
    )


def _find_id(variables: Mapping[Hashable, xr.Variable], dims: list[Hashable]) -> Hashable | None:
    usable = [name for name, v in variables.items() if v.ndim <= 1 or set(v.dims) == set(dims)]
    by_role = [name for name in usable if attribute(variables[name], "cf_role") == "trajectory_id"]
    by_name = {snake_name(name): name for name in usable}
    return next(iter(by_role + [by_name[name] for name in _ID_NAMES if name in by_name]), None)


def _is_transposed(
    variables: Mapping[Hashable, xr.Variable], id: Hashable, time: Hashable, dims: list[Hashable]
) -> bool:
    """Whether the drifters run along the second of two dimensions."""
    if variables[time].ndim == 1:
        return variables[time].dims[0] == dims[0]
    if id is not None and variables[id].ndim == 1:
        return variables[id].dims[0] == dims[1]
    first, second = map(snake_name, dims)
    return second in _ID_NAMES or first in ("obs", "time", "observation")


def _ragged_instances(
    variables: Mapping[Hashable, xr.Variable], dim: Hashable, n: int
) -> tuple[Hashable, np.ndarray] | None:
    misfit = ""
    for name, variable in variables.items():
        if variable.dims == (dim,) and attribute(variable, "instance_dimension"):
            index = np.nan_to_num(variable.values, nan=-1).astype(np.int64)
            return attribute(variable, "instance_dimension"), index
        counts_rows = attribute(variable, "sample_dimension") or snake_name(name) in _ROW_SIZE_NAMES
        if counts_rows and variable.ndim <= 1 and variable.dims != (dim,):
            sizes = np.nan_to_num(variable.values).astype(np.int64).clip(min=0)
            # Judged by the sum, since files do name the wrong sample_dimension.
            if sizes.sum() != n:
                misfit = f"{name!r} adds up to {sizes.sum()}"
            elif variable.ndim:
                return variable.dims[0], np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    if misfit:
        raise ValueError(
            f"{misfit}, but there are {n} observations. If this ragged array was subset along one "
            "dimension only, call .drifters.observations() first and subset its result."
        )
    return None


def _on_one_dimension(
    variables: Mapping[Hashable, xr.Variable],
    time: Hashable,
    lon: Hashable,
    lat: Hashable,
) -> dict[Hashable, xr.Variable]:
    """Copernicus files give time, latitude and longitude a dimension each, of one length."""
    axes = {dim for name in (time, lat, lon) for dim in variables[name].dims}
    is_grid = any(len(axes & set(variable.dims)) > 1 for variable in variables.values())
    if is_grid or len({variables[name].shape for name in (time, lon, lat)}) > 1:
        raise ValueError(
            f"{lon!r} and {lat!r} are the axes of a grid, not positions along tracks. "
            "Gridded fields are for .regimes."
        )
    axes |= {"POSITION", "position"}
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

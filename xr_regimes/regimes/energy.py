"""Kinetic energy from the two components of a velocity."""

from __future__ import annotations

import re
from collections.abc import Hashable

import numpy as np
import xarray as xr

from xr_regimes.metadata import candidates, units_of
from xr_regimes.numerics.fields.energy import half_squared_speed
from xr_regimes.numerics.fills import TOO_SMALL_FOR_A_FILL, may_hold_fills
from xr_regimes.regimes.axes import Labelled
from xr_regimes.regimes.variables import CELL_AREA, screened_values, unpacked
from xr_regimes.vectors import vector_pairs

_PER_SECOND = re.compile(
    r"(c|centi|m|milli|k|kilo)?m(?:et(?:er|re)s?)?[ ._*]*"
    r"(?:(?:/|per)[ _]*s(?:ec(?:ond)?)?|s(?:ec(?:ond)?)?(?:\^|\*\*)?-1)"
)


def kinetic_energy(obj: Labelled, u: Hashable | None, v: Hashable | None) -> xr.DataArray:
    """Half the squared speed, lazy if the components are."""
    if not isinstance(obj, xr.Dataset):
        raise TypeError(
            "kinetic_energy needs both components, so call it on the Dataset that holds them."
        )
    east, north = unpacked(obj[list(_component_names(obj, u, v))]).data_vars.values()
    _check_components(east, north)
    attrs = {"long_name": "kinetic energy per unit mass", **_squared_units(east, north)}
    energy = xr.apply_ufunc(
        _of_arrays,
        east.variable,
        north.variable,
        kwargs={"names": (east.name, north.name)},
        dask="parallelized",
        output_dtypes=[np.result_type(east.dtype, north.dtype, np.float32)],
    )
    # Cell areas come along as coordinates, so that a fit of the energy still finds its weights.
    areas = {
        name: obj.variables[name]
        for name in candidates(obj.variables, CELL_AREA)
        if set(obj[name].dims) < set(east.dims)
    }
    energy = xr.DataArray(energy.data, east.coords, east.dims, name="ke", attrs=attrs)
    return energy.assign_coords(areas)


def _of_arrays(*components: np.ndarray, names: tuple[Hashable, Hashable]) -> np.ndarray:
    energy, peak = half_squared_speed(*components)
    if peak < TOO_SMALL_FOR_A_FILL**2 / 2 or not any(map(may_hold_fills, components)):
        return energy
    return half_squared_speed(*map(screened_values, components, names))[0]


def _component_names(
    dataset: xr.Dataset, u: Hashable | None, v: Hashable | None
) -> tuple[Hashable, Hashable]:
    names = list(dataset.data_vars)
    for keyword, name in (("u", u), ("v", v)):
        if name is not None and not (isinstance(name, Hashable) and name in names):
            given = repr(name) if isinstance(name, str) else f"a {type(name).__name__}"
            raise ValueError(f"{keyword} must be the name of one of {names}, not {given}.")
    if u is not None and v is not None:
        if u == v:
            raise ValueError(f"u and v must name two variables, but both are {u!r}.")
        return u, v
    pairs = [p for p in vector_pairs(dataset) if u in (None, p[0]) and v in (None, p[1])]
    if len(pairs) != 1:
        found = f"several velocities: {pairs}" if pairs else f"no velocity among {names}"
        raise ValueError(f"Found {found}. Name the components with u= and v=.")
    return pairs[0]


def _check_components(east: xr.DataArray, north: xr.DataArray) -> None:
    for component in (east, north):
        if component.dtype.kind not in "iuf":
            raise TypeError(
                f"{component.name!r} holds {component.dtype} values. Name real ones with u= and v=."
            )
    if set(east.dims) != set(north.dims):
        raise ValueError(
            f"{east.name!r} lies on {east.dims} and {north.name!r} on {north.dims}. On a staggered "
            "grid the components are at different points, so their squares cannot be added. "
            "Interpolate both to the cell centres first, for example with xgcm."
        )


def _squared_units(east: xr.DataArray, north: xr.DataArray) -> dict[str, str]:
    given = [units for units in map(units_of, (east, north)) if units]
    squares = set(map(_squared, given))
    if len(squares) > 1:
        raise ValueError(
            f"{east.name!r} is in {given[0]} and {north.name!r} in {given[1]}. "
            "Convert one, and set its units."
        )
    return {"units": squares.pop()} if squares else {}


def _squared(units: str) -> str:
    speed = _PER_SECOND.fullmatch(units.lower())
    return f"{(speed[1] or '')[:1]}m2 s-2" if speed else f"({units})^2"

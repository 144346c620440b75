"""A steady flow on a grid, evaluated anywhere."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np
import xarray as xr
from scipy.interpolate import RegularGridInterpolator

from xr_regimes.drifters.columns import read_numbers
from xr_regimes.drifters.velocities import find_pair, metres_per_second
from xr_regimes.metadata import LATITUDE, LONGITUDE, candidates, units_of


def grid_names(grid: xr.Dataset | xr.DataArray, role: str) -> tuple[Hashable, Hashable]:
    """The names of a grid's longitude and latitude."""
    variables: Any = grid.variables if isinstance(grid, xr.Dataset) else grid.coords
    bounds = {variable.attrs.get("bounds") for variable in variables.values()}
    variables = {name: variables[name] for name in variables if name not in bounds}
    lon, lat = candidates(variables, LONGITUDE), candidates(variables, LATITUDE)
    if len(lon) != 1 or len(lat) != 1:
        raise ValueError(f"{role} needs one longitude and one latitude, but has {lon} and {lat}.")
    return lon[0], lat[0]


class GriddedFlow:
    """Bilinear interpolation of u + iv in m/s: NaN off the grid, and where land is nearest."""

    def __init__(self, flow: xr.Dataset, role: str) -> None:
        pair = isinstance(flow, xr.Dataset) and find_pair(flow.variables, None, None, own=False)
        if not pair:
            raise ValueError(f"{role} must be a gridded Dataset with velocities, such as u and v.")
        lon, lat = (flow.variables[name] for name in grid_names(flow, role))
        dims = (*lat.dims, *lon.dims)
        if len(set(dims)) != 2 or len(dims) != 2 or min(lon.size, lat.size) < 2:
            raise ValueError(
                f"{role} needs a grid with one-dimensional longitude and latitude, each with at "
                "least two values. Regrid it, or for a mean flow call .drifters.to_grid()."
            )
        u, v = (_component(flow, name, dims, role) for name in pair)
        self.lon, columns = _eastwards(lon.values.astype(float))
        self.lat, rows = np.unique(lat.values.astype(float), return_index=True)
        self.velocity = (u + 1j * v)[np.ix_(rows, columns)]
        wet = np.isfinite(self.velocity)
        values = np.stack([np.where(wet, self.velocity, 0), wet], axis=-1)
        self._interpolate = RegularGridInterpolator(
            (self.lat, self.lon), values, bounds_error=False
        )

    def __call__(self, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
        lon = self.lon[0] + (lon - self.lon[0]) % 360
        total, wet = self._interpolate(np.stack([lat, lon], axis=-1)).T
        return total * (1 / np.where(wet.real >= 0.5, wet.real, np.nan))


def _component(flow: xr.Dataset, name: Hashable, dims: tuple, role: str) -> np.ndarray:
    variable = flow.variables[name]
    variable = variable.squeeze([dim for dim, size in variable.sizes.items() if size == 1])
    if set(variable.dims) != set(dims):
        raise ValueError(
            f"{name!r} in {role} lies on {variable.dims}, not on {dims} alone. Average or select "
            'along the others first, as in .mean("time").'
        )
    units = units_of(variable, name)
    scale = metres_per_second(units) if units else 1.0
    if scale is None:
        raise ValueError(f"{name!r} in {role} has units {units!r}. Give it in m/s or cm/s.")
    variable = variable.transpose(*dims)
    return scale * read_numbers(name, variable).reshape(variable.shape)


def _eastwards(lon: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Increasing longitudes with no hole, which close the circle if global; and their columns."""
    ordered = np.unique(lon)
    gaps, around = np.diff(ordered), ordered[0] + 360 - ordered[-1]
    if len(gaps) > 1 and gaps.max() > max(3 * np.sort(gaps)[-2], around):
        # A region that straddles the ends of its convention.
        return np.unique(lon + 360 * (lon <= ordered[gaps.argmax()]), return_index=True)
    if len(gaps) > 1 and 0 < around <= 1.5 * gaps.max():
        ordered, columns = np.unique(lon, return_index=True)
        return np.append(ordered, ordered[0] + 360), np.append(columns, columns[0])
    return np.unique(lon, return_index=True)

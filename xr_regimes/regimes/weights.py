"""The weight of each cell in squared distances."""

from __future__ import annotations

import math
import re
from collections.abc import Hashable

import numpy as np
import pandas as pd
import xarray as xr

from xr_regimes.metadata import LATITUDE, LONGITUDE, Quantity, candidates
from xr_regimes.numerics.fields import areas
from xr_regimes.regimes.grids import on_grid
from xr_regimes.regimes.variables import CELL_AREA

Weights = str | xr.DataArray | None

_SPARSEST_GRID = 20  # places for each cell that dropna has left


def cell_weights(
    weights: Weights, field: xr.DataArray, grid: xr.DataArray, source: xr.Dataset
) -> np.ndarray:
    """Relative weights for the flattened cells of ``grid``, the grid of a field of ``source``."""
    if isinstance(weights, xr.DataArray):
        values = on_grid(weights, grid, "weights", broadcast=True).values.astype(float).ravel()
        if (values < 0).any() or np.isinf(values).any():
            raise ValueError("weights must be finite and not negative; see weights.clip(min=0).")
        return values
    if weights is None:
        return np.ones(grid.size)
    if not (isinstance(weights, str) and weights == "area"):
        found = repr(weights) if np.isscalar(weights) else type(weights).__name__
        raise ValueError(f'weights must be "area", None or a DataArray, not {found}.')
    variables = _describing(field, grid, source)
    stacked = [dim for dim in grid.dims if _is_stacked_grid(field.indexes.get(dim))]
    area = _stacked_area(field, variables, stacked[0]) if stacked else _cell_area(field, variables)
    values = area.set_dims(dict(grid.sizes)).values.astype(float).ravel()
    is_known = (values > 0) & (values < 1e19)
    return np.where(is_known, values, np.median(values[is_known]) if is_known.any() else 1.0)


def _describing(field: xr.DataArray, grid: xr.DataArray, source: xr.Dataset) -> dict:
    """The numeric variables of ``source`` that vary across the grid, in one snapshot."""
    first = {dim: 0 for dim in field.dims if dim not in grid.dims}
    variables = {
        name: variable.isel(first, missing_dims="ignore")
        for name, variable in source.variables.items()
        if variable.dtype.kind in "iuf" and name != field.name
    }
    return {n: v for n, v in variables.items() if v.ndim and set(v.dims) <= set(grid.dims)}


def _is_stacked_grid(index: pd.Index | None) -> bool:
    """Whether these are a grid's cells after ``stack``, and not stations indexed by position."""
    if not isinstance(index, pd.MultiIndex) or not index.is_unique:
        return False
    shape = index.remove_unused_levels().levshape
    return 2 * max(shape) <= len(index) and math.prod(shape) <= _SPARSEST_GRID * len(index)


def _stacked_area(field: xr.DataArray, variables: dict, dim: Hashable) -> xr.Variable:
    """The areas that the cells had on their grid."""
    index = field.indexes[dim].remove_unused_levels()
    others = {name: variable for name, variable in variables.items() if name not in index.names}
    spread = xr.Dataset(others, xr.Coordinates.from_pandas_multiindex(index, dim)).unstack([dim])
    spread = spread.sortby(index.names)
    for level in index.names:
        spread[level].attrs = field[level].attrs
    area = _cell_area(field, {n: v for n, v in spread.variables.items() if v.dtype.kind in "iuf"})
    places = {
        level: xr.Variable(dim, spread.indexes[level].get_indexer(index.get_level_values(level)))
        for level in index.names
    }
    return area.isel(places, missing_dims="ignore")


def _cell_area(field: xr.DataArray, variables: dict) -> xr.Variable:
    measures = field.attrs.get("cell_measures", field.encoding.get("cell_measures", ""))
    declared = [name for name in re.findall(r"area:\s*(\S+)", measures) if name in variables]
    if names := declared or candidates(variables, CELL_AREA):
        return variables[names[0]]
    lat, lon = _position(variables, LATITUDE), _position(variables, LONGITUDE)
    if lat is None or (abs(lat) > 90.001).any():  # absent, or not in degrees
        return xr.Variable((), 1.0)
    if lat.ndim == 2 and lon is not None and set(lon.dims) == set(lat.dims):
        return lat.copy(data=areas.curvilinear_areas(lon.transpose(*lat.dims).values, lat.values))
    if lat.ndim > 1 or (lon is not None and lon.dims == lat.dims):  # stations have no area
        return xr.Variable((), 1.0)
    area = xr.Variable(lat.dims, areas.latitude_areas(lat.values))
    if lon is not None and lon.ndim == 1:
        area = area * xr.Variable(lon.dims, areas.longitude_widths(lon.values))
    return area


def _position(variables: dict, quantity: Quantity) -> xr.Variable | None:
    """True 2-D positions come before the nominal 1-D axes that some models also write."""
    for ndim in (2, 1):
        names = candidates({n: v for n, v in variables.items() if v.ndim == ndim}, quantity)
        if names:
            return variables[names[0]].to_base_variable().astype(float).compute()
    return None

"""Per-group results as fields on a grid."""

from __future__ import annotations

import math
from collections.abc import Hashable

import numpy as np
import xarray as xr

from xr_regimes.checks import check_number
from xr_regimes.drifters.currents import grid_names
from xr_regimes.drifters.variables import derived_attrs, described
from xr_regimes.numerics.sphere import EARTH_RADIUS_KM, unit_vectors
from xr_regimes.numerics.tracks.gridding import interpolate

MOST_GRID_CELLS = 20_000_000
_NEARLY_A_CIRCLE = 340


def to_grid(
    result: xr.Dataset, resolution: float | xr.Dataset | xr.DataArray, reach: float
) -> xr.Dataset:
    """See ``DriftersAccessor.to_grid``."""
    reach = check_number("reach", reach, above=0)
    lon, lat, fields = _placed_fields(result)
    km = reach * fields["radius"].values
    if isinstance(resolution, xr.Dataset | xr.DataArray):
        size, coords = None, _given_grid(resolution)
    else:
        size = check_number("resolution", resolution, above=0, below=180)
        coords = _covering_grid(size, lon, lat, km)
    grid_lon, grid_lat = coords.values()
    dims = tuple(dict.fromkeys(grid_lat.dims + grid_lon.dims))
    if len(dims) != 2:
        raise ValueError(f"The grid must have two dimensions, not {dims}.")

    values = {name: variable.values.astype(float) for name, variable in fields.items()}
    if "ellipse_angle" in values:  # an axis, for which -89° and 89° are close
        doubled = np.radians(2 * values["ellipse_angle"])
        values |= {"ellipse_angle": np.cos(doubled), None: np.sin(doubled)}
    cells = (part.set_dims(dims).values for part in (grid_lon, grid_lat))
    stacked = interpolate(unit_vectors(lon, lat), km, np.array(list(values.values())), *cells)
    maps = dict(zip(values, stacked, strict=True))
    if "ellipse_angle" in maps:
        angle = maps["ellipse_angle"]
        np.multiply(np.arctan2(maps[None], angle, out=angle), 90 / np.pi, out=angle)
    attrs = derived_attrs(result, "to_grid", resolution=size, reach=reach)
    return xr.Dataset(
        {name: (dims, maps[name], variable.attrs) for name, variable in fields.items()},
        coords,
        attrs | {"gridded": result.attrs.get("method", "")},
    )


def _placed_fields(
    result: xr.Dataset,
) -> tuple[np.ndarray, np.ndarray, dict[Hashable, xr.Variable]]:
    """The centres of the groups that have members, and their numeric variables."""
    place = ("center_lon", "center_lat") if "center_lon" in result.variables else ("lon", "lat")
    fields = {
        name: variable
        for name, variable in result.variables.items()
        if variable.dims == ("cluster",) and variable.dtype.kind in "biuf" and name != "cluster"
    }
    if not {*place, "radius"} <= set(fields):
        raise ValueError(
            "to_grid needs values on the cluster dimension, with their lon, lat and radius: call "
            "it on the result of mean_flow(), diffusivity(), ztest(), cluster() or bin()."
        )
    lon, lat = (fields.pop(name).values for name in place)
    placed = np.isfinite(lon + lat + fields["radius"].values)
    if not placed.any():
        raise ValueError(f"None of the {len(lon)} groups has members, so there is nothing to grid.")
    return lon[placed], lat[placed], {name: field[placed].load() for name, field in fields.items()}


def _given_grid(grid: xr.Dataset | xr.DataArray) -> dict[Hashable, xr.Variable]:
    """Its longitude and latitude."""
    parts = {name: grid[name].variable for name in grid_names(grid, "The grid")}
    sizes = {dim: size for part in parts.values() for dim, size in part.sizes.items()}
    _check_cells(math.prod(sizes.values()))
    coords = {name: xr.Variable(part.dims, part.values, part.attrs) for name, part in parts.items()}
    for coord in coords.values():
        coord.attrs.pop("bounds", None)
    return coords


def _covering_grid(
    size: float, lon: np.ndarray, lat: np.ndarray, km: np.ndarray
) -> dict[Hashable, xr.Variable]:
    """Centres of the cells, with edges at multiples of ``size``, that cover the groups."""
    margin = np.degrees(km / EARTH_RADIUS_KM)
    south, north = float(max((lat - margin).min(), -90)), float(min((lat + margin).max(), 90))
    poleward = np.radians(np.minimum(np.abs(lat) + margin, 90))
    west, east = _longitude_range(lon, margin / np.cos(poleward))
    _check_cells(((east - west) / size + 1) * ((north - south) / size + 1))

    def axis(low: float, high: float) -> np.ndarray:
        first = np.floor(low / size)
        return size * (np.arange(first, max(np.ceil(high / size), first + 1)) + 0.5)

    x, y = axis(west, east), axis(south, north)
    x, y = x[x < x[0] + 360 - size / 2], y.clip(-90, 90)
    return described("lon", lon=x) | described("lat", lat=y)


def _longitude_range(lon: np.ndarray, margin: np.ndarray) -> tuple[float, float]:
    """The narrower of the ranges in -180 to 180 and in 0 to 360, or the whole circle."""
    ranges = [(float((x - margin).min()), float((x + margin).max())) for x in (lon, lon % 360)]
    west, east = min(ranges, key=lambda ends: round(ends[1] - ends[0], 6))
    return (west, east) if east - west < _NEARLY_A_CIRCLE else (-180.0, 180.0)


def _check_cells(cells: float) -> None:
    if cells > MOST_GRID_CELLS:
        raise ValueError(
            f"The grid would have {cells:,.0f} cells, and the limit is {MOST_GRID_CELLS:,}. Choose "
            "a coarser resolution, or pass a Dataset with the grid of a smaller region."
        )

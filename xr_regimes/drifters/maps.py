"""Per-group results against gridded fields: a test against a known flow, and gridding."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np
import xarray as xr

from xr_regimes.checks import check_number
from xr_regimes.drifters.currents import GriddedFlow, grid_names
from xr_regimes.drifters.variables import described
from xr_regimes.numerics.sphere import EARTH_RADIUS_KM, unit_vectors
from xr_regimes.numerics.tracks.gridding import interpolate
from xr_regimes.numerics.tracks.groups import ratio
from xr_regimes.provenance import provenance

MOST_GRID_CELLS = 20_000_000
_FLOW = ("u", "v", "u_error", "v_error", "ellipse_major", "ellipse_minor", "ellipse_angle")


def ztest(flow: xr.Dataset, truth: xr.Dataset, alpha: float) -> xr.Dataset:
    """See ``DriftersAccessor.ztest``."""
    alpha = check_number("alpha", alpha, above=0, below=1)
    needed = (*_FLOW, "n_independent", "lon", "lat")
    if any(name not in flow.variables or flow[name].dims != ("cluster",) for name in needed):
        raise ValueError("ztest needs the whole result of .drifters.mean_flow(). Call that first.")
    u, v, u_error, v_error, major, minor, angle, n, lon, lat = (
        flow[name].values for name in needed
    )
    departure = u + 1j * v - GriddedFlow(truth, "truth")(lon, lat)
    if np.isnan(departure).all():
        raise ValueError(
            f"truth has no values at any centre; these lie at longitudes {np.nanmin(lon):.4g} to "
            f"{np.nanmax(lon):.4g} and latitudes {np.nanmin(lat):.4g} to {np.nanmax(lat):.4g}."
        )
    # Along the axes of the variance ellipse, the two errors are uncorrelated.
    aligned = departure * np.exp(-1j * np.radians(angle))
    distance = ratio(aligned.real, major) ** 2 + ratio(aligned.imag, minor) ** 2
    p_value = (1 + distance) ** (-np.where(n > 2, n - 2, np.nan) / 2)  # Hotelling's T², in 2-D
    tested, passed = np.isfinite(p_value), p_value >= alpha
    variables = described(
        "cluster",
        z_u=ratio(departure.real, u_error),
        z_v=ratio(departure.imag, v_error),
        p_value=p_value,
        passed=passed,
    ) | described((), pass_fraction=ratio(passed.sum(), tested.sum()))
    return xr.Dataset(variables, flow.u.coords, _attrs(flow, "ztest", alpha=alpha))


def to_grid(
    result: xr.Dataset, resolution: float | xr.Dataset | xr.DataArray, reach: float
) -> xr.Dataset:
    """See ``DriftersAccessor.to_grid``."""
    reach = check_number("reach", reach, above=0)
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
    lon, lat, km = fields.pop(place[0]).values, fields.pop(place[1]).values, fields["radius"].values
    placed = np.isfinite(lon + lat + km)
    if not placed.any():
        raise ValueError(f"None of the {len(lon)} groups has members, so there is nothing to grid.")
    lon, lat, km = lon[placed], lat[placed], reach * km[placed]
    grid, names = _grid(resolution, lon, lat, km)
    grid_lon, grid_lat = (grid.variables[name] for name in names)
    dims = tuple(dict.fromkeys(grid_lat.dims + grid_lon.dims))
    if len(dims) != 2:
        raise ValueError(f"The grid must have two dimensions, not {dims}.")
    grid_lon, grid_lat = (part.set_dims(dims) for part in (grid_lon, grid_lat))
    values = [variable.values[placed].astype(float) for variable in fields.values()]
    if "ellipse_angle" in fields:  # an axis, for which -89° and 89° are close
        at = list(fields).index("ellipse_angle")
        values.append(np.sin(np.radians(2 * values[at])))
        values[at] = np.cos(np.radians(2 * values[at]))
    maps = interpolate(
        unit_vectors(lon, lat), km, np.array(values), grid_lon.values, grid_lat.values
    )
    if "ellipse_angle" in fields:
        maps[at] = np.degrees(np.arctan2(maps[-1], maps[at])) / 2
    variables = {
        name: (dims, field, variable.attrs)
        for (name, variable), field in zip(fields.items(), maps, strict=False)
    }
    degrees = None if isinstance(resolution, xr.Dataset | xr.DataArray) else resolution
    attrs = _attrs(result, "to_grid", resolution=degrees, reach=reach)
    return xr.Dataset(variables, grid.coords, attrs | {"gridded": result.attrs.get("method", "")})


def _attrs(source: xr.Dataset, method: str, **parameters: object) -> dict:
    kept = {"grouping": source.attrs["grouping"]} if "grouping" in source.attrs else {}
    return provenance(method, **parameters) | kept


def _grid(
    resolution: float | xr.Dataset | xr.DataArray, lon: np.ndarray, lat: np.ndarray, km: np.ndarray
) -> tuple[xr.Dataset, tuple[Hashable, Hashable]]:
    """The target's coordinates, and the names of its longitude and latitude."""
    if isinstance(resolution, xr.Dataset | xr.DataArray):
        names = grid_names(resolution, "The grid")
        parts = {name: resolution[name] for name in names}
        _check_cells(
            np.prod([*(parts[names[0]].sizes | parts[names[1]].sizes).values()], dtype=float)
        )
        coords = {
            name: (part.dims, part.values, {k: v for k, v in part.attrs.items() if k != "bounds"})
            for name, part in parts.items()
        }
        return xr.Dataset(coords=coords), names
    size = check_number("resolution", resolution, above=0, below=180)
    margin = np.degrees(km / EARTH_RADIUS_KM)
    south, north = max((lat - margin).min(), -90), min((lat + margin).max(), 90)
    west, east = _longitude_range(
        lon, margin / np.cos(np.radians(np.minimum(np.abs(lat) + margin, 90)))
    )
    _check_cells(((east - west) / size + 1) * ((north - south) / size + 1))
    x, y = (
        size * (np.arange(np.floor(low / size), max(np.ceil(high / size), low // size + 1)) + 0.5)
        for low, high in ((west, east), (south, north))
    )
    coords = described("lon", lon=x[x < x[0] + 360 - size / 2]) | described(
        "lat", lat=y[np.abs(y) <= 90]
    )
    return xr.Dataset(coords=coords), ("lon", "lat")


def _longitude_range(lon: np.ndarray, margin: np.ndarray) -> tuple[float, float]:
    """The narrower of the ranges in -180 to 180 and in 0 to 360, or the whole circle."""
    ranges = [((x - margin).min(), (x + margin).max()) for x in (lon, lon % 360)]
    west, east = min(ranges, key=lambda ends: round(ends[1] - ends[0], 6))
    return (west, east) if east - west < 340 else (-180.0, 180.0)


def _check_cells(cells: float) -> None:
    if cells > MOST_GRID_CELLS:
        raise ValueError(
            f"The grid would have {cells:,.0f} cells, and the limit is {MOST_GRID_CELLS:,}. Choose "
            "a coarser resolution, or pass a Dataset with the grid of a smaller region."
        )

"""Inputs shared by the drifter tests and benchmarks."""

import numpy as np
import pandas as pd
import xarray as xr

from xr_regimes import synthetic
from xr_regimes.numerics.sphere import EARTH_RADIUS_KM, unit_vectors

GDP_COLUMNS = "id time lat lon sst EWCT NSCT err_lat err_lon exp wmo drogue".split()  # noqa: SIM905


def read_gdp(*paths):
    """Six-hourly Global Drifter Program tables as they come: longitudes are positive west."""
    tables = [pd.read_csv(path, skiprows=15, names=GDP_COLUMNS) for path in paths]
    return pd.concat(tables, ignore_index=True)


def nordic_seas(folder):
    """The records in 15 W to 20 E, 60 to 80 N, with longitudes positive east."""
    table = read_gdp(*sorted(folder.glob("*.csv")))
    table["lon"] = -table.lon
    return table[table.lon.between(-15, 20) & table.lat.between(60, 80)].to_xarray()


def scattered(lon, lat, **columns):
    """One observation each from as many drifters, at rest unless ``u`` and ``v`` are given."""
    n = len(lon)
    columns = {"u": np.zeros(n), "v": np.zeros(n), **columns}
    columns |= {"id": np.arange(n), "time": np.zeros(n, "M8[s]"), "lon": lon, "lat": lat}
    dataset = xr.Dataset({name: ("obs", np.asarray(column)) for name, column in columns.items()})
    dataset.u.attrs["units"] = dataset.v.attrs["units"] = "m/s"
    return dataset


def uneven_points(n, seed=0):
    """Patches of many sizes and weights over a thin background."""
    rng = np.random.default_rng(seed)
    centers = rng.uniform([-40, 20], [0, 50], (12, 2))
    widths = rng.uniform(0.3, 3, (12, 2))
    patch = rng.choice(12, n, p=rng.dirichlet(np.full(12, 2)))
    points = rng.normal(centers[patch], widths[patch])
    points[: n // 10] = rng.uniform([-40, 20], [0, 50], (n // 10, 2))
    return scattered(*points.T)


def kilometres(dataset):
    return EARTH_RADIUS_KM * unit_vectors(dataset.lon.values, dataset.lat.values)


def sum_of_squares(points, labels):
    """Within-cluster sum of squares."""
    table = pd.DataFrame(points)
    return float(((table - table.groupby(labels).transform("mean")) ** 2).to_numpy().sum())


def zonal_flow(u, v=0.0, lon=(-20, 20), lat=(-10, 10)):
    """A gridded flow; ``u`` is a number, or a function of km north of the equator."""
    lon, lat = np.linspace(*lon, 41), np.linspace(*lat, 801)
    speed = u(np.radians(lat) * EARTH_RADIUS_KM) if callable(u) else np.full(lat.size, u)
    speed = xr.DataArray(np.outer(speed, np.ones(lon.size)), {"lat": lat, "lon": lon})
    return xr.Dataset({"u": speed, "v": xr.full_like(speed, v)})


def released(flow, n, days, box=(-5, 5, -4, 4), seed=0, **options):
    """Drifters released evenly in a box of longitudes and latitudes."""
    rng = np.random.default_rng(seed)
    start = rng.uniform(*box[:2], n), rng.uniform(*box[2:], n)
    return synthetic.drifters(flow, n=n, days=days, start=start, seed=seed, **options)
